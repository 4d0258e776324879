// Serves Kinesis on a loopback port, with two of kinesalite's faults mended.
const fs = require("fs");
const path = require("path");

const actions = path.join(path.dirname(require.resolve("kinesalite")), "actions");

function replace(name, wrap) {
  const file = require.resolve(path.join(actions, name));
  const action = require(file);
  require.cache[file].exports = wrap(action);
}

// It never answers for a time after a shard's last record.
replace("getShardIterator", (action) => (store, request, reply) => {
  if (request.ShardIteratorType !== "AT_TIMESTAMP") return action(store, request, reply);
  const shard = Number(request.ShardId.split("-")[1]).toString(16).padStart(8, "0");
  let isPastEnd = true;
  store
    .getStreamDb(request.StreamName)
    .createValueStream({ gt: `${shard}/`, lt: `${shard}0`, reverse: true, limit: 1 })
    .on("data", (last) => (isPastEnd = last.ApproximateArrivalTimestamp < request.Timestamp))
    .on("end", () => action(store, isPastEnd ? { ...request, ShardIteratorType: "LATEST" } : request, reply));
});

// A read that overlaps a write can step over its first record, so requests take turns.
let last = Promise.resolve();
for (const name of fs.readdirSync(actions)) {
  replace(name, (action) => (store, request, reply) => {
    const turn = () => new Promise((done) => action(store, request, (...outcome) => done(reply(...outcome))));
    last = last.then(turn);
  });
}

const options = { createStreamMs: 0, deleteStreamMs: 0, updateStreamMs: 0, shardLimit: 100000 };
const server = require("kinesalite")(options);
server.keepAliveTimeout = 0;
server.listen(Number(process.argv[2]), "127.0.0.1");
