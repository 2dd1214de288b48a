// Prints each text's vectors as a line of JSON. It needs nothing of embank but the proto.
//
//   npm install && node get.mjs ADDRESS MODEL sentence|token TEXT...
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const proto = fileURLToPath(new URL("../../../proto/embank/v1/embank.proto", import.meta.url));
const definition = protoLoader.loadSync(proto, { defaults: true, longs: Number });
const { BankService } = grpc.loadPackageDefinition(definition).embank.v1;

// Returns each text's rows. The view must be of float32, which is the default.
async function get(bank, view, texts) {
  let width = 0;
  let lengths = [];
  const chunks = [];
  for await (const part of bank.get({ views: [view], inputs: texts.map((text) => ({ text })) })) {
    const failed = part.entries?.errors[0];
    if (failed) throw new Error(`input ${failed.position}: ${failed.error.message}`);
    width = part.entries?.format?.width ?? width;
    lengths = lengths.concat(part.entries?.lengths ?? []);
    chunks.push(part.values);
  }

  const values = Buffer.concat(chunks);
  let read = 0;
  const row = () => Array.from({ length: width }, () => values.readFloatLE(4 * read++));
  return lengths.map((length) => Array.from({ length }, row));
}

const [address, model, level, ...texts] = process.argv.slice(2);
if (texts.length === 0 || !["sentence", "token"].includes(level)) {
  console.error("usage: node get.mjs ADDRESS MODEL sentence|token TEXT...");
  process.exit(1);
}
const bank = new BankService(address, grpc.credentials.createInsecure());
try {
  const matrices = await get(bank, { model, level: `LEVEL_${level.toUpperCase()}` }, texts);
  for (const matrix of matrices) console.log(JSON.stringify(matrix));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  bank.close();
}
