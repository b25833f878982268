# See "In a commit hook or CI" in docs/python.md.
- id: tokenizer-check
  name: Check the tokenizer
  description: Fails on an error in a tokenizer, its config or its chat template.
  entry: tokenizer-explorer check
  language: python
  files: \.(json|jinja|model|tiktoken|toml|txt)$
  pass_filenames: false
- id: dataset-audit
  name: Audit the data set
  description: Fails on a fine-tuning record that would teach the model the wrong thing.
  entry: tokenizer-explorer audit
  language: python
  files: \.(jsonl|ndjson|parquet|arrow)(\.(gz|bz2|xz))?$
  require_serial: true
- id: token-budget
  name: Keep within the token budget
  description: Fails if all the files that it is set for, staged or not, exceed --max-tokens.
  entry: tokenizer-explorer count --as-hook
  language: python
  pass_filenames: false
