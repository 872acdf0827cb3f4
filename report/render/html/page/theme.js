// Light or dark: as the system says, until the button is pressed.

export function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

function setDark(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  document.getElementById('theme').textContent = dark ? 'Light' : 'Dark';
  document.dispatchEvent(new Event('themechange'));
}

export function startTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  system.addEventListener('change', () => setDark(system.matches));
  document.getElementById('theme').addEventListener('click', () => setDark(!isDark()));
  setDark(system.matches);
}
