// Runs Perfetto's trace processor as its web page does, in the worker whose path is the argument.
// Standard input holds the requests, and the replies go to standard output.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const bundle = process.argv[2];
const worker = {
  console: new console.Console(process.stderr),
  location: { href: "http://localhost/" },
  WorkerGlobalScope: class {},
  // The worker asks for its WebAssembly, which lies beside it.
  XMLHttpRequest: class {
    open(_, name) {
      this.response = fs.readFileSync(path.join(path.dirname(bundle), name));
    }
    send() {}
  },
  crypto: require("crypto").webcrypto,
  performance,
  TextDecoder,
  URL,
  Uint8Array,
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(bundle, "utf8"), worker);

setImmediate(() => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(0) });
});
