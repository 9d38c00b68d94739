// Runs in the page before the app does, and times what the app draws.

const probe = {
  /** @type {unknown} */
  memory: undefined,

  /**
   * The time at which the first frame in which `isMet` holds has been drawn.
   * @param {() => unknown} isMet
   * @returns {Promise<number>}
   */
  painted: (isMet) =>
    new Promise((resolve) => {
      const check = () => {
        if (!isMet()) return;
        observer.disconnect();
        // A message sent during a frame arrives once its layout and paint are done.
        const { port1, port2 } = new MessageChannel();
        port1.addEventListener("message", () => {
          resolve(performance.now());
          port1.close();
        });
        port1.start();
        requestAnimationFrame(() => port2.postMessage(null));
      };
      const observer = new MutationObserver(check);
      observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
      check();
    }),

  /**
   * From the browser's stamp on the next such event to the frame in which `read` gives something new.
   * @param {string} type
   * @param {() => unknown} [read]
   * @returns {Promise<number>}
   */
  response: (type, read) => {
    const before = read?.();
    const hasChanged = () => !read || read() !== before;
    return new Promise((resolve) => {
      const options = { once: true, capture: true, passive: true };
      addEventListener(type, async (event) => resolve((await probe.painted(hasChanged)) - event.timeStamp), options);
    });
  },

  /** The page's styles and elements, as HTML that needs no server. */
  copy: () => {
    const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
    return `<!doctype html><style>${rules.map((rule) => rule.cssText).join("\n")}</style>${document.body.outerHTML}`;
  },

  /**
   * Shows a copy of the list, in which each key and each scroll gives the rows in view other names.
   * @param {string} html
   */
  showCopy: (html) => {
    document.write(html);
    document.close();
    const body = document.querySelector("tbody");
    if (!body) throw new Error("the copy has no list");
    const top = body.getBoundingClientRect().top;
    const rows = [...body.rows].filter((row) => row.getBoundingClientRect().top < innerHeight);
    const texts = rows.flatMap((row) => [...row.querySelectorAll(".name a, .aside")]);
    let number = 0;
    const rename = () => {
      body.style.paddingTop = `${Math.max(0, scrollY - top)}px`;
      for (const text of texts) text.textContent = `function-${number++}`;
    };
    addEventListener("input", rename);
    addEventListener("scroll", rename);
  },

  /** @param {string} selector */
  text: (selector) => document.querySelector(selector)?.textContent ?? "",
  /** @returns {number} */
  total: () => Number(probe.text(".labels button").replaceAll(/\D/g, "")),
  hasRows: () => document.querySelector("tbody tr") !== null,
  /** @returns {boolean} */
  hasVerdicts: () => probe.hasRows() && !probe.text("tbody").includes("Checking"),
};
Object.assign(window, { probe });

const instantiate = WebAssembly.instantiateStreaming;
/** @type {typeof instantiate} */
const noting = async (source, imports) => {
  const loaded = await instantiate(source, imports);
  // The deferred pages are a second module, which exports no memory of its own.
  probe.memory ??= loaded.instance.exports.memory;
  return loaded;
};
WebAssembly.instantiateStreaming = noting;
