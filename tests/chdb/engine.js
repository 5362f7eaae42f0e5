// Today's ClickHouse, as a filter: a statement a line in, and its result or error a line out, each in JSON.
const readline = require("node:readline");
const { Session } = require("chdb");

const [path, config] = process.argv.slice(2);
const session = new Session(path, { connectionArgs: [`--config-file=${config}`] });

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  let reply;
  try {
    reply = { result: session.query(JSON.parse(line), "TabSeparated") };
  } catch (error) {
    reply = { error: error.message };
  }
  console.log(JSON.stringify(reply));
}).on("close", () => session.close());
