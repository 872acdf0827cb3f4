// The tree behind the flame graph.
//
// A box owns a run of `order`, the stacks that pass through it, and splits that run among its children when they
// are first asked for. Boxes too narrow to draw are never split, so the cost follows what is on the screen.

const ENDS_HERE = -1;

export class FlameTree {
  // `names.ofFrame` gives each frame's name as an index of `names.list`; frames of one name share a box.
  // A value may be negative, in a diff: a box's `weight` sums their sizes, and its `value` sums them as they are.
  constructor({stacks, names, values, bottomUp, withLibrary, accepts}) {
    Object.assign(this, {stacks, names, values, bottomUp, withLibrary});
    const order = new Int32Array(stacks.count);
    let end = 0;
    for (let stack = 0; stack < stacks.count; ++stack) {
      if (values[stack] && (!accepts || accepts(stack))) order[end++] = stack;
    }
    this.order = order.subarray(0, end);
    this.scratch = new Int32Array(end);
    this.childAt = new Int32Array(end);
    this.childOfName = new Int32Array(names.list.length).fill(ENDS_HERE);
    this.root = {name: null, parent: null, depth: 0, start: 0, end, weight: 0, value: 0, children: null};
    for (const stack of this.order) {
      this.root.weight += Math.abs(values[stack]);
      this.root.value += values[stack];
    }
  }

  startOf(stack) {
    return this.stacks.starts[stack] + (this.withLibrary ? 0 : this.stacks.outer[stack]);
  }

  endOf(stack) {
    return this.stacks.starts[stack + 1] - (this.withLibrary ? 0 : this.stacks.inner[stack]);
  }

  children(box) {
    if (!box.children) box.children = this.split(box);
    return box.children;
  }

  split(box) {
    const {order, scratch, childAt, childOfName, values, bottomUp} = this;
    const {path} = this.stacks;
    const {ofFrame} = this.names;
    const children = [];
    for (let at = box.start; at < box.end; ++at) {
      const stack = order[at];
      const start = this.startOf(stack);
      const end = this.endOf(stack);
      childAt[at] = ENDS_HERE;
      if (start + box.depth >= end) continue;
      const name = ofFrame[path[bottomUp ? end - 1 - box.depth : start + box.depth]];
      if (childOfName[name] === ENDS_HERE) {
        childOfName[name] = children.length;
        children.push({name, parent: box, depth: box.depth + 1, start: 0, end: 0, weight: 0, value: 0, children: null});
      }
      const child = children[childAt[at] = childOfName[name]];
      ++child.end;
      child.weight += Math.abs(values[stack]);
      child.value += values[stack];
    }
    let next = box.start;
    for (const child of children) {
      childOfName[child.name] = ENDS_HERE;
      child.start = next;
      next += child.end;
      child.end = child.start;
    }
    for (let at = box.start; at < box.end; ++at) {
      scratch[childAt[at] === ENDS_HERE ? next++ : children[childAt[at]].end++] = order[at];
    }
    order.set(scratch.subarray(box.start, box.end), box.start);
    return children.sort((a, b) => b.weight - a.weight || a.name - b.name);
  }

  // Rows of {box, x, width}, from the root: `zoomed` and its callers fill the width.
  layOut(zoomed, width, narrowest) {
    const rows = [];
    for (let box = zoomed; box; box = box.parent) rows[box.depth] = [{box, x: 0, width}];
    const scale = width / zoomed.weight;
    for (;;) {
      const row = [];
      for (const parent of rows[rows.length - 1]) {
        let x = parent.x;
        for (const box of this.children(parent.box)) {
          if (box.weight * scale < narrowest) break;
          row.push({box, x, width: box.weight * scale});
          x += box.weight * scale;
        }
      }
      if (row.length === 0) return rows;
      rows.push(row);
    }
  }

  // The sum over the stacks that hold a frame with a marked name; each stack counts once.
  valueHolding(marks) {
    let sum = 0;
    for (const stack of this.order) {
      if (this.holds(stack, marks)) sum += this.values[stack];
    }
    return sum;
  }

  holds(stack, marks) {
    const {path} = this.stacks;
    const start = this.startOf(stack);
    for (let at = this.endOf(stack) - 1; at >= start; --at) {
      if (marks[this.names.ofFrame[path[at]]]) return true;
    }
    return false;
  }

  // The box with the same chain of names as one of another tree, or the nearest to it.
  find(other) {
    const chain = [];
    for (let box = other; box.parent; box = box.parent) chain.push(box.name);
    let found = this.root;
    for (const name of chain.reverse()) {
      const child = this.children(found).find((box) => box.name === name);
      if (!child) break;
      found = child;
    }
    return found;
  }
}
