// Runs first in the process of each node:test file, to see what no reporter can.
"use strict";

const { inspect } = require("util");
const { isMainThread } = require("worker_threads");
const { Records, isInScope } = require("./records.cjs");

const file = process.argv[1];

/** Node counts a file that exits with 0 as passed, however many of its tests were still to run. */
function watchForExit() {
  const exit = process.exit;
  process.exit = function exitEarly(...status) {
    const caller = String(new Error().stack).split("\n")[2] || "";
    // `--test-force-exit` does so too, once every test has run.
    if (!caller.includes("node:internal/test_runner")) {
      new Records().end(false);
    }
    return exit.apply(this, status);
  };
}

/** With no `--test` process above it, nothing else reports a file that does not load. */
function watchForCrash() {
  let crash;
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", () => {
    if (crash && !require("./test-reporter.cjs").hasStarted) {
      const records = new Records();
      records.unloaded(file, inspect(crash));
      process.exitCode = records.end(true) ? 0 : 1;
    }
  });
}

if (isMainThread && !process.execArgv.includes("--test")) {
  const hasParent = Boolean(process.env.NODE_TEST_CONTEXT);
  if (hasParent && !isInScope(file)) {
    process.exit(0);
  }
  // A process that a test forks must get none of this.
  process.execArgv = process.execArgv.filter((word) => !word.includes(__dirname) && !word.startsWith("--test-reporter"));
  watchForExit();
  if (!hasParent) {
    watchForCrash();
  }
}
