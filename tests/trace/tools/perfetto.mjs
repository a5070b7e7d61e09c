// Loads a trace into Perfetto's trace processor, and prints the one text cell of each query's answer.
//
//     node perfetto.mjs TOOLS TRACE QUERY...
//
// The processor is the WebAssembly build that Perfetto's own viewer runs, in TOOLS/perfetto.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { runInThisContext } from "node:vm";

const [tools, trace, ...queries] = process.argv.slice(2);
const protobuf = createRequire(join(tools, "package.json"))("protobufjs");

// As much of the processor's protocol as this needs.
const Stream = protobuf
  .parse(
    `message Stream { repeated Call calls = 1; }
     message Call {
       optional int32 method = 2;
       optional string fatal = 5;
       optional bytes data = 101;
       optional Query query = 103;
       optional Appended appended = 201;
       optional Answer answer = 203;
       optional Finished finished = 212;
     }
     message Query { optional string sql = 1; }
     message Appended { optional string error = 2; }
     message Finished { optional string error = 1; }
     message Answer { optional string error = 2; repeated Cells batches = 3; }
     message Cells { optional string texts = 5; }`,
  )
  .root.lookupType("Stream");
const [APPEND, FINISH, QUERY] = [1, 2, 3];

/** The engine expects a web worker, which fetches its code with this. */
class LocalRequest {
  /** @param {string} _method @param {string} url */
  open(_method, url) {
    this.response = readFileSync(join(tools, "perfetto", basename(url)));
  }
  send() {}
}

/** @type {Uint8Array[]} */
const replies = [];
/** @type {{postMessage(reply: Uint8Array): void, onmessage?(event: {data: Uint8Array}): void}} */
const port = { postMessage: (reply) => replies.push(reply) };

/** @param {object} request @returns {string} The text cells of the answer. */
function call(request) {
  port.onmessage?.({ data: Stream.encode({ calls: [request] }).finish() });
  let cells = "";
  for (const reply of Stream.decode(Buffer.concat(replies.splice(0))).calls) {
    const error = reply.fatal || reply.appended?.error || reply.finished?.error || reply.answer?.error;
    if (error) throw new Error(error);
    for (const batch of reply.answer?.batches ?? []) cells += batch.texts;
  }
  return cells.replace(/\0$/, "");
}

/** @type {{location: {href: string}, onmessage?(event: {data: object}): void}} */
const worker = { location: { href: "engine_bundle.js" } };
const engine = readFileSync(join(tools, "perfetto", "engine_bundle.js"), "utf8");
// It reports its progress as warnings.
console.warn = () => {};
const start = runInThisContext(`(self, WorkerGlobalScope, XMLHttpRequest, process) => {${engine}\n}`);
start(worker, Object, LocalRequest, undefined);
await new Promise(setImmediate);
worker.onmessage?.({ data: port });

call({ method: APPEND, data: readFileSync(trace) });
call({ method: FINISH });
for (const sql of queries) console.log(call({ method: QUERY, query: { sql } }));
