// A Jest filter that limits the run to the test files in the scope.
"use strict";

const { version } = require("./jest-start.cjs");
const { isInScope } = require("./records.cjs");

module.exports = async function filter(files) {
  const wanted = files.filter(isInScope);
  return { filtered: parseInt(version, 10) < 30 ? wanted.map((test) => ({ test })) : wanted };
};
