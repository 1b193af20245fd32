// Keeping work from piling up.

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Wrap `work` so that one run is under way at a time, and all the calls made during it lead to one more. */
export function coalesced(work) {
  let running = null;
  let wanted = false;
  async function drain() {
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    wanted = true;
    return (running ??= drain());
  };
}

/** A store of the promises last asked for. One that fails is forgotten, so that it is tried again. */
export function recent(capacity) {
  const kept = new Map();
  return (key, make) => {
    const promise = kept.get(key) ?? make();
    promise.catch(() => kept.delete(key));
    kept.delete(key);
    kept.set(key, promise);
    if (kept.size > capacity) kept.delete(kept.keys().next().value);
    return promise;
  };
}
