// Runs the page's code where that is compressed, which it is under a small --max-size.
"use strict";

/** @param {string} base64 */
async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const gunzip = new (Reflect.get(window, "DecompressionStream"))("gzip"); // tsc does not know it
  const script = document.createElement("script");
  const packed = /** @type {ReadableStream} */ (new Response(bytes).body);
  script.text = await new Response(packed.pipeThrough(gunzip)).text();
  document.body.append(script);
}

unpack("@CODE@");
