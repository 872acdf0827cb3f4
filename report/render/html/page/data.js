// Unpacks what the command wrote into the page: see page_data.h.
import {baseName, place} from './format.js';

// From a list for each column to an object for each row.
function rowsOf(columns) {
  const names = Object.keys(columns);
  return (names.length ? columns[names[0]] : []).map((_, index) => {
    const row = {index};
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

// Stack s is the frames path[starts[s]] up to path[starts[s + 1]], outermost first. The first outer[s] of them only
// start its thread, and the last inner[s] lie inside its site.
function unpackStacks({nodes, stacks: columns, frames, texts}) {
  const count = columns.node.length;
  const depths = new Int32Array(nodes.frame.length);
  for (let node = 1; node < depths.length; ++node) depths[node] = depths[node - nodes.to_parent[node]] + 1;
  const starts = new Int32Array(count + 1);
  for (let stack = 0; stack < count; ++stack) starts[stack + 1] = starts[stack] + depths[columns.node[stack]];
  const path = new Int32Array(starts[count]);
  const outer = new Int32Array(count);
  const {frame, to_parent: toParent} = nodes;
  for (let stack = 0; stack < count; ++stack) {
    let at = starts[stack + 1];
    for (let node = columns.node[stack]; node; node -= toParent[node]) path[--at] = frame[node];
    // In a stripped program, _start has no name.
    if (at + 1 < starts[stack + 1] && texts[frames.function[path[at + 1]]] === '__libc_start_main') ++at;
    while (at < starts[stack + 1] && frames.is_runtime[path[at]]) ++at;
    if (at < starts[stack + 1] - columns.inner[stack]) outer[stack] = at - starts[stack];
  }
  return {...columns, count, starts, path, outer};
}

// Gives frames with the same label one name.
export function nameFrames(frames, byLine) {
  const list = [];
  const known = new Map();
  const ofFrame = Int32Array.from(frames, (frame) => {
    const label = byLine && frame.file && frame.line ? `${frame.function} (${place(frame)})` : frame.function;
    const key = `${label}\n${frame.module}`;
    if (!known.has(key)) {
      known.set(key, list.length);
      list.push({label, frame, where: [frame.file, baseName(frame.module)].filter(Boolean).join(' in ')});
    }
    return known.get(key);
  });
  return {list, ofFrame};
}

export function readPage() {
  const page = JSON.parse(document.getElementById('profile').textContent);
  const {texts} = page;
  return {
    ...page,
    frames: rowsOf(page.frames).map((frame) =>
      ({...frame, function: texts[frame.function], file: texts[frame.file], module: texts[frame.module]})),
    stacks: unpackStacks(page),
    tables: Object.fromEntries(Object.entries(page.tables).map(([name, columns]) => [name, rowsOf(columns)])),
  };
}
