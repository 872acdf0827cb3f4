// Builds elements. Every string becomes a text node or an attribute's value, so a name is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

// An attribute whose value is a function listens to the event of that name. Empty children are left out.
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(document.getElementById('logo').namespaceURI, tag), attributes, children);
}

export function replace(element, ...children) {
  element.replaceChildren(...present(children));
}

// Adds a section to the page, and its link to the bar.
export function addSection(id, title, ...tools) {
  const section = html('section', {id, 'aria-labelledby': `${id}-title`},
      html('div', {class: 'heading'}, html('h2', {id: `${id}-title`}, title), tools));
  document.querySelector('main').append(section);
  document.querySelector('nav').append(html('a', {href: `#${id}`}, title));
  return section;
}

// Radio buttons that look like one switch; `options` is a list of {key, label}.
export function choice(name, options, selected, onChange) {
  return html('div', {class: 'choice', role: 'radiogroup', 'aria-label': name}, options.map((option) =>
    html('label', {},
        html('input', {
          type: 'radio', name, value: option.key, checked: option.key === selected.key,
          change: () => onChange(option),
        }),
        html('span', {}, option.label))));
}

export function checkbox(id, label, explanation, onChange) {
  return html('label', {class: 'check', title: explanation},
      html('input', {id, type: 'checkbox', change: (event) => onChange(event.target.checked)}), label);
}

// Reports a function that tells whether a text holds what was typed, in any letter case; null when it is empty.
export function searchBox(id, label, onChange) {
  return html('input', {
    id, type: 'search', placeholder: label, 'aria-label': label, spellcheck: 'false',
    input: (event) => {
      const wanted = event.target.value.trim().toLowerCase();
      onChange(wanted ? (text) => text.toLowerCase().includes(wanted) : null);
    },
  });
}

export function onWidthChange(element, redraw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(element);
}
