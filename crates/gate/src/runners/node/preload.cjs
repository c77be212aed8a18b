// Runs first in every Node process of a check, so it does as little as it can.
"use strict";

const fs = require("fs");

const { PATH = "", PROOFMARK_SHIMS, PROOFMARK_REPORTS, PROOFMARK_INSIDE_RUNNER } = process.env;
const script = process.argv[1];

if (PROOFMARK_REPORTS && !PROOFMARK_INSIDE_RUNNER && script && fs.existsSync(script)) {
  const program = fs.realpathSync(script);
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(program)) {
    require("./jest-start.cjs")(program);
  } else if (/\/(npm-cli\.js|npx-cli\.js|pnpm\.cjs)$/.test(program)) {
    // A version manager has put the real `node` ahead of the shim, for the scripts too.
    process.env.PATH = `${PROOFMARK_SHIMS}:${PATH}`;
  }
}
