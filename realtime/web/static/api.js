// Every address is relative, so the page also works below a proxy's path.
export async function get(address) {
  const answer = await fetch(address, { signal: AbortSignal.timeout(8000) });
  if (answer.status === 401) location.assign("login");
  if (!answer.ok) throw new Error(`${answer.status}`);
  return answer;
}

export const json = async (address) => (await get(address)).json();
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

// Names come from users, so they only ever become text nodes.
export function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}
