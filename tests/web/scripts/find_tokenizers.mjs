// Prints what the page would send of the files and folders that are named.

import { createHash } from "node:crypto";
import { openAsBlob, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";

// These modules listen to the document when they load.
globalThis.document = new EventTarget();
const { config } = await import("../../../explorer/web/core/state.js");
const { bundlesOf } = await import("../../../explorer/web/tokenizers/find_tokenizers.js");

async function dropped(path, name = basename(path)) {
  if (statSync(path).isFile()) return [[name, new File([await openAsBlob(path)], basename(path))]];
  const inner = readdirSync(path).map((entry) => dropped(join(path, entry), `${name}/${entry}`));
  return (await Promise.all(inner)).flat();
}

async function sent(paths) {
  const files = (await Promise.all(paths.map((path) => dropped(path)))).flat();
  const { bundles, problems, notes } = await bundlesOf(files);
  const uploads = [];
  for (const bundle of bundles) {
    try {
      const upload = {};
      for (const [path, file] of await bundle.read()) {
        upload[path] = createHash("sha1").update(new Uint8Array(await file.arrayBuffer())).digest("hex");
      }
      uploads.push(upload);
    } catch (error) {
      problems.push(error.message);
    }
  }
  return { uploads, problems, notes };
}

const [settings, drops] = JSON.parse(process.argv[2]);
Object.assign(config, settings);
console.log(JSON.stringify(await Promise.all(drops.map(sent))));
