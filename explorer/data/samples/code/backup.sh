#!/usr/bin/env bash
# Archive a directory, check the result and prune old archives.
set -euo pipefail

usage() {
  echo "Usage: ${0##*/} [-k DAYS] SOURCE DESTINATION" >&2
  exit 2
}

log() {
  printf '%s %s\n' "$(date '+%F %T')" "$*" >&2
}

die() {
  log "error: $*"
  exit 1
}

keep_days=14
while getopts ':k:' option; do
  case "$option" in
    k) keep_days=$OPTARG ;;
    *) usage ;;
  esac
done
shift $((OPTIND - 1))
[[ $# -eq 2 ]] || usage

source_dir=$(realpath -- "$1")
dest_dir=$2
[[ -d $source_dir ]] || die "$source_dir is not a directory"
[[ $keep_days =~ ^[0-9]+$ ]] || die "-k needs a whole number of days"
mkdir -p -- "$dest_dir"

# A slow run must not overlap with the next one from cron.
exec 9>"$dest_dir/.lock"
flock -n 9 || die "another backup is still running"

name=$(basename -- "$source_dir")
archive="$dest_dir/$name-$(date -u +%Y%m%dT%H%M%SZ).tar.gz"
partial="$archive.partial"
trap 'rm -f -- "$partial"' EXIT

log "archiving $source_dir"
tar --create --gzip --file "$partial" \
  --exclude='*.tmp' --exclude='.cache' \
  --directory "$source_dir" .

# Only an archive that reads back cleanly gets its final name.
tar --list --gzip --file "$partial" >/dev/null || die "archive is unreadable"
mv -- "$partial" "$archive"
log "wrote $archive ($(du -h -- "$archive" | cut -f1))"

# Prune last, so a failed run never removes the only good copy.
find "$dest_dir" -maxdepth 1 -type f -name "$name-????????T??????Z.tar.gz" \
  -mtime "+$keep_days" -print -delete |
  while IFS= read -r old; do
    log "removed $old"
  done
