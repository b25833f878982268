import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { DEFAULTS, isValid } from "../../../explorer/web/core/settings.js";
import { edited, editTo } from "../../../explorer/web/saving/storage.js";
import { decode, encode } from "../../../explorer/web/share/link.js";
import { below, pick, text } from "./random.mjs";

const linkTo = (value, version = 2) =>
  `#v${version}.${gzipSync(JSON.stringify(value)).toString("base64url")}`;

const shared = () => ({
  text: text(200),
  cursor: below(100),
  recipes: Array.from({ length: below(3) }, () => [text(), text()]),
  settings: {
    ...DEFAULTS,
    tokenizers: Array.from({ length: below(7) }, () => text()),
    mode: pick(["text", "ids", "chat", "fim", "two"]),
    bosEos: pick([true, false]),
    ids: text(),
    messages: Array.from({ length: below(4) }, () => ({ role: text(), content: text() })),
    templates: { [text()]: text() },
  },
});

test("a link gives back exactly what was shared", async () => {
  for (let run = 0; run < 100; run++) {
    const given = shared();
    const link = await encode(given);
    assert.match(link, /^#v2\.[\w-]+$/);
    assert.deepEqual(await decode(link), given);
  }
});

test("a link that is cut or altered is refused, or still means the same", async () => {
  for (let run = 0; run < 150; run++) {
    const given = shared();
    const link = await encode(given);
    const at = 4 + below(link.length - 4);
    await assert.rejects(decode(link.slice(0, at)), /damaged/);
    await decode(link.slice(0, at) + pick([..."Aa0_-%é"]) + link.slice(at + 1)).then(
      (found) => assert.deepEqual(found, given),
      (error) => assert.match(error.message, /damaged/),
    );
  }
});

test("whatever a link holds, the page gets valid settings or a message", async () => {
  const values = [null, 0, -1, 1.5, "", "text", true, [], [null], [3], [[]], ["a"], {}, { a: 1 }];
  const keys = [...Object.keys(DEFAULTS), "text", "cursor", "recipes", "__proto__", "toString"];
  let refused = 0;
  for (const key of keys) {
    for (const value of values) {
      const found = await decode(linkTo({ text: "a", [key]: value })).catch((error) => error);
      if (found instanceof Error) {
        assert.match(found.message, /damaged/);
        refused++;
        continue;
      }
      assert.equal(typeof found.text, "string");
      assert.ok(Number.isInteger(found.cursor) && found.cursor >= 0);
      assert.deepEqual(Object.keys(found.settings), Object.keys(DEFAULTS));
      for (const [name, setting] of Object.entries(found.settings)) {
        assert.ok(isValid(name, setting) && setting !== null, name);
        assert.equal(typeof setting, typeof DEFAULTS[name], name);
        assert.equal(Array.isArray(setting), Array.isArray(DEFAULTS[name]), name);
      }
    }
  }
  assert.ok(refused > (keys.length * values.length) / 2);
  for (const value of values) await assert.rejects(decode(linkTo(value)), /damaged/);
});

test("version 1 opens, a later one does not, and a long text says why", async () => {
  const first = await decode(linkTo({ text: "a", showIds: true }, 1));
  assert.deepEqual(first, { text: "a", cursor: 0, recipes: [], settings: { ...DEFAULTS, showIds: true } });
  await assert.rejects(decode(linkTo({ text: "a" }, 3)), /newer release/);
  await assert.rejects(encode({ ...shared(), text: Array.from({ length: 20000 }, () => below(1e9)).join() }), /too long/);
});

test("the journal gives the newest text, whichever version the browser had stored", () => {
  for (let run = 0; run < 2000; run++) {
    const versions = [text(8)];
    for (let edits = 1 + below(2); edits > 0; edits--) {
      const last = versions.at(-1);
      const at = below(last.length + 1);
      versions.push(last.slice(0, at) + text(3) + last.slice(at + below(3)));
    }
    const edit = JSON.parse(JSON.stringify(editTo(versions.at(-1), versions.slice(0, -1))));
    for (const version of versions) assert.equal(edited(version, edit), versions.at(-1));
  }
});
