// Maps positions in an original file to the compiled script. Node's own source map reader only maps the other way.
"use strict";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Decodes base64 VLQ: each digit has five bits of a number, and a sixth that says whether more digits follow. */
function numbersIn(segment) {
  const numbers = [];
  let [value, shift] = [0, 0];
  for (const letter of segment) {
    const digit = DIGITS.indexOf(letter);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >>> 1) : value >>> 1);
      [value, shift] = [0, 0];
    }
  }
  return numbers;
}

/** For each point in the map's source `index`, the compiled position of the first code at or after it on its line. */
exports.positionsIn = function positionsIn(map, index, points) {
  const byLine = new Map(points.map(({ line }) => [line, []]));
  // Every number in a source map is a difference from the previous value of the same field.
  const original = [0, 0, 0];
  map.mappings.split(";").forEach((segments, line) => {
    let column = 0;
    for (const [step = 0, ...steps] of segments.split(",").map(numbersIn)) {
      column += step;
      steps.slice(0, 3).forEach((it, at) => (original[at] += it));
      if (steps.length > 0 && original[0] === index) {
        byLine.get(original[1])?.push({ from: original[2], line, column });
      }
    }
  });
  return points.map(({ line, column }) => {
    const later = byLine.get(line).filter(({ from }) => from >= column);
    return later.reduce((first, it) => (first && first.from <= it.from ? first : it), null);
  });
};
