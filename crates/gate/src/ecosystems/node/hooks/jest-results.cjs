// Records Jest's results. This is a results processor and not a reporter, so the project's own reporters still run.
"use strict";

const { records } = require("./jest-start.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

module.exports = function record(run) {
  for (const { testFilePath: file, testResults: tests, testExecError, failureMessage } of run.testResults) {
    for (const { ancestorTitles, title, status, failureMessages } of tests) {
      records.test(file, [...ancestorTitles, title], STATUSES[status] || "skipped", failureMessages.join("\n"));
    }
    if (testExecError) {
      records.unloaded(file, (failureMessage || testExecError.message).replace(/^.*Test suite failed to run.*\s*/, ""));
    }
  }
  const complete = !run.wasInterrupted && run.testResults.length >= run.numTotalTestSuites;
  return records.end(complete) ? { ...run, success: true } : run;
};
