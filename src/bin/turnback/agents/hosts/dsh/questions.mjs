// Passing a command's questions to the page, and its choices back. The command waits meanwhile.

/** A page asks for the question as soon as it sees the command start. After this long, there is none. */
const PATIENCE_MS = 15_000;

/**
 * @typedef {{title: string, details: string, options: {kind: string, label: string, key?: string}[]}} Question
 * @typedef {Question & {number: number}} Shown Its number tells it from the command's other questions.
 */

export class NoPage extends Error {}

/** The questions of one running command. */
export class Questions {
  #count = 0;
  #hasPage = false;
  /** What the page is to show next. It is null once the command has ended. @type {PromiseWithResolvers<Shown | null>} */
  #shown = Promise.withResolvers();
  /** @type {PromiseWithResolvers<number | undefined> | undefined} */
  #choice;

  /** Resolves to the index of the chosen option, or to nothing for a cancel. @param {Question} question */
  ask({ title, details, options }) {
    const choice = (this.#choice = Promise.withResolvers());
    this.#shown.resolve({ number: ++this.#count, title, details, options: options.map(({ kind, label, key }) => ({ kind, label, key })) });
    const timer = setTimeout(() => this.#hasPage || choice.reject(new NoPage()), PATIENCE_MS);
    return choice.promise.finally(() => clearTimeout(timer));
  }

  /**
   * Takes the page's choice, if it has one, and resolves to the next question.
   * A choice for an earlier question is ignored, as when a second tab shows it still.
   * @param {{number: number, index?: number}} [chosen]
   */
  next(chosen) {
    this.#hasPage = true;
    if (this.#choice && chosen?.number === this.#count) {
      this.#shown = Promise.withResolvers();
      this.#choice.resolve(chosen.index);
      this.#choice = undefined;
    }
    return this.#shown.promise;
  }

  /** Cancels the open question, and tells the page that no other follows. */
  end() {
    this.#choice?.resolve(undefined);
    this.#choice = undefined;
    this.#shown.resolve(null);
    this.#shown = Promise.withResolvers();
    this.#shown.resolve(null);
  }
}
