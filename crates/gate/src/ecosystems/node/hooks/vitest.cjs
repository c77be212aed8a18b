// Adds Vitest's JUnit reporter to its command line. The gate then finds the report in the scratch folder.
"use strict";

const path = require("path");

const RUNS_NO_TEST = /^(bench|init|list|--help|-h|--version|-v)$/;

module.exports = function start() {
  const given = process.argv.slice(2);
  if (given.some((word) => RUNS_NO_TEST.test(word))) {
    return;
  }
  process.env.PROOFMARK_INSIDE_RUNNER = "1";
  const has = (pattern) => given.some((word) => pattern.test(word));
  const own = has(/^(run|--run)$/) ? [] : ["--run"];
  own.push(...(has(/^--bail\b/) ? [] : ["--bail=0"]));
  // A command that names a report file has chosen its own reporters.
  if (!has(/^--outputFile/)) {
    const report = path.join(process.env.PROOFMARK_REPORTS, `junit-${process.pid}.xml`);
    own.push(...(has(/^--reporter/) ? [] : ["--reporter=default"]), "--reporter=junit", `--outputFile.junit=${report}`);
  }
  const end = given.includes("--") ? given.indexOf("--") : given.length;
  process.argv.splice(2 + end, 0, ...own);
};
