// Writes one test runner's results in the format that runners/records.rs parses.
"use strict";

const { randomBytes } = require("crypto");
const { openSync, readFileSync, realpathSync, writeSync } = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const { PROOFMARK_ROOT, PROOFMARK_REPORTS, PROOFMARK_SCOPE, PROOFMARK_KEEP_GOING } = process.env;
const ROOT = realpathSync(PROOFMARK_ROOT);
const scope = JSON.parse(readFileSync(PROOFMARK_SCOPE, "utf8"));

function relative(file) {
  return path.relative(ROOT, file.startsWith("file:") ? fileURLToPath(file) : file);
}

/** Removes colour codes, the workspace's path (which differs between trials) and invalid Unicode. */
function stable(text) {
  return Buffer.from(text.split(`${ROOT}/`).join("").replace(/\x1b\[[\d;]*m/g, "")).toString();
}

/** Matches files by stem only, since `dist/a.test.js` may be built from `src/a.test.ts`. */
function isInScope(file) {
  const files = scope.files || Object.values(scope.tests || { any: null });
  const stem = (name) => path.parse(name).name;
  return files.some((wanted) => wanted === null || stem(wanted) === stem(file));
}

class Records {
  constructor(versions) {
    const name = `node-${randomBytes(8).toString("hex")}.jsonl`;
    this.descriptor = openSync(path.join(PROOFMARK_REPORTS, name), "a");
    this.seen = new Map();
    this.failed = false;
    this.emit({ event: "start", versions: { node: process.versions.node, ...versions } });
  }

  /** Records one test. `names` are the titles from the outermost suite down to the test. */
  test(file, names, status, message) {
    const label = stable([relative(file), ...names].join("::"));
    const count = (this.seen.get(label) || 0) + 1;
    this.seen.set(label, count);
    const id = { suite: names.slice(0, -1).map(stable), name: stable(names[names.length - 1]) };
    const numbered = count === 1 ? { label } : { label: `${label}[${count}]`, case: String(count) };
    this.result({ ...id, ...numbered }, file, status, message);
  }

  unloaded(file, message) {
    this.result({ label: relative(file) }, file, "unloaded", message);
  }

  result(id, file, status, message = "") {
    this.failed = this.failed || status === "failed" || status === "unloaded";
    const kept = message.length > 6000 ? `${message.slice(0, 4500)}\n[…]\n${message.slice(-1500)}` : message;
    this.emit({ event: "result", ...id, file: relative(file), status, message: stable(kept) });
  }

  /** Writes the final record. Returns whether the runner should exit 0 despite its failures. */
  end(complete) {
    const withheld = Boolean(PROOFMARK_KEEP_GOING) && this.failed && complete;
    this.emit({ event: "end", complete, exit_withheld: withheld });
    return withheld;
  }

  emit(record) {
    writeSync(this.descriptor, `${JSON.stringify(record)}\n`);
  }
}

module.exports = { Records, isInScope, isNarrowed: scope !== "all" };
