// SPDX-License-Identifier: GPL-2.0-only
// Where sums come from: the page itself, or the server that sent it.
import { Sums } from "./sums.js";

/**
 * A question is a selection, and what is needed of it: see /api/sums in docs/explorer.md.
 * @typedef {EmbeddedSource | ServerSource} Source
 */

export class EmbeddedSource {
  /** @param {PageData} data */
  constructor({ sources, rules }) {
    this.rules = rules;
    this.sources = sources;
    this.all = sources.map(source => new Sums(/** @type {SumsData} */ (source.sums)));
  }

  /**
   * @param {URLSearchParams} selection
   * @returns {Promise<Sums>}
   */
  async sums(selection) {
    return (this.all[Number(selection.get("source"))] ?? this.all[0]).narrow(selection, this.rules);
  }

  /**
   * @param {URLSearchParams} selection
   * @returns {Promise<Marks>}
   */
  async marks(selection) {
    return this.sources[Number(selection.get("source"))]?.marks ?? { changes: [], deploys: [] };
  }
}

export class ServerSource {
  /**
   * @param {string} route
   * @param {URLSearchParams} selection
   * @param {Record<string, string>} more
   */
  async ask(route, selection, more, signal = /** @type {AbortSignal | undefined} */ (undefined)) {
    const options = [...selection].map(([key, value]) => [key, key === "no-idle" ? "" : value]);
    const address = `api/${route}?${new URLSearchParams([...options, ...Object.entries(more)])}`;
    const headers = { Authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };
    let reply, body;
    try {
      reply = await fetch(address, { headers, signal });
      body = await reply.blob();
    } catch {
      throw new Error("The server does not answer. If it has ended, run perfrecd-ctl serve again and open its new address.");
    }
    if (reply.ok) return body;
    const { cause, cure } = JSON.parse(await body.text()).error;
    throw new Error(`${cause[0].toUpperCase()}${cause.slice(1)}. ${cure ?? ""}`.trim());
  }

  /**
   * @param {URLSearchParams} selection
   * @param {Record<string, string>} need
   * @param {AbortSignal} signal
   */
  async sums(selection, need, signal) {
    return new Sums(JSON.parse(await (await this.ask("sums", selection, need, signal)).text()));
  }

  /**
   * @param {URLSearchParams} selection
   * @param {Record<string, string>} need
   * @param {AbortSignal} signal
   * @returns {Promise<Marks>}
   */
  async marks(selection, need, signal) {
    return JSON.parse(await (await this.ask("changes", selection, need, signal)).text());
  }
}

// Keeps one part of the page up with the view: asks only when the question changes, and drops a late answer.
export class Asker {
  /** @param {(asker: Asker) => void} tell called when it starts or stops waiting */
  constructor(tell) {
    this.tell = tell;
    this.question = "";
    this.waiting = false;
    this.problem = "";
    this.control = new AbortController();
  }

  /**
   * @template T
   * @param {unknown[]} parts of the question
   * @param {(signal: AbortSignal) => Promise<T>} ask
   * @param {(answer: T | null) => void} take given null if there is no answer
   */
  async update(parts, ask, take) {
    const question = JSON.stringify(parts.map(String));
    if (question === this.question) return;
    this.control.abort();
    const { signal } = this.control = new AbortController();
    this.question = question;
    this.waiting = true;
    this.tell(this);

    let answer = null, problem = "";
    try {
      answer = await ask(signal);
    } catch (error) {
      problem = /** @type {Error} */ (error).message;
    }
    if (signal.aborted) return;
    this.waiting = false;
    this.problem = problem;
    take(answer);
    this.tell(this);
  }
}
