// The view lives in the address, so that a link, a reload and Back all show the same thing.

/** Returns one board's part of the address. Its keys carry the board's number, from the second. */
function addressOf(index) {
  const key = (name) => (index ? `${name}${index + 1}` : name);
  const parameters = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  return {
    get: (name) => parameters().get(key(name)),
    /** Adds a step to the history, and draws it. An empty value removes its key. */
    go(changes) {
      const next = parameters();
      for (const [name, value] of Object.entries(changes)) {
        if (value) next.set(key(name), value);
        else next.delete(key(name));
      }
      if (`${next}` === `${parameters()}`) return;
      history.pushState(null, "", `#${next}`);
      dispatchEvent(new PopStateEvent("popstate"));
    },
  };
}

// Following a link within the page would replace the address, and the view with it.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const target = document.querySelector(link.hash);
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  });
}
