// A node:test reporter that records each test and prints nothing.
"use strict";

const path = require("path");
const { inspect } = require("util");
const { Records } = require("./records.cjs");

function explain(error) {
  const cause = error?.cause ?? error ?? "";
  return typeof cause === "string" ? cause : inspect(cause);
}

/** Puts the error message on the first line. Node prints the source line that threw before the message. */
function explainCrash(output) {
  return [...(output.match(/^\w*Error\b.*/m) ?? []), output].join("\n");
}

module.exports = async function* record(events) {
  module.exports.hasStarted = true;
  const records = new Records();
  const names = [];
  const errorOutput = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:stderr") {
      const file = path.resolve(data.file);
      errorOutput.set(file, (errorOutput.get(file) ?? "").slice(-6000) + data.message);
    } else if (type === "test:pass" || type === "test:fail") {
      const { name, nesting, file = process.argv[1], details } = data;
      const titles = [...names.slice(0, nesting), name];
      const failed = type === "test:fail";
      if (nesting === 0 && path.resolve(name) === path.resolve(file)) {
        // Node reports the file itself as a test if it has no tests, or if it fails outside them.
        if (failed) {
          records.unloaded(file, explainCrash(errorOutput.get(path.resolve(file)) ?? explain(details.error)));
        }
      } else if (data.skip !== undefined && !failed || data.todo !== undefined) {
        if (details.type !== "suite") {
          records.test(file, titles, "skipped");
        }
      } else if (details.type !== "suite" || (failed && details.error?.failureType !== "subtestsFailed")) {
        records.test(file, titles, failed ? "failed" : "passed", explain(details.error));
      }
    }
  }
  if (records.end(true)) {
    process.on("exit", () => (process.exitCode = 0));
  }
};
