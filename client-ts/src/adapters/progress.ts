import { PassThrough } from "node:stream";

/** Passes on what a streaming tool yields. The tool is read to its end inside its grant, whether or not anyone listens. */
export class Progress {
  readonly #reports = new PassThrough({ objectMode: true });

  /** Yields each report of `work`, and then its result, unless that was the last report. */
  static async *of(work: (progress: Progress) => Promise<unknown>): AsyncGenerator<unknown> {
    const progress = new Progress();
    const result = work(progress);
    const end = () => progress.#reports.end();
    result.then(end, end);
    let last: { value: unknown } | undefined;
    for await (last of progress.#reports) yield last?.value;
    if (!last || last.value !== (await result)) yield await result;
  }

  report(value: unknown): void {
    // Boxed, since null would end the stream.
    if (this.#reports.writable) this.#reports.write({ value });
  }
}
