// Sends each line of standard input to HEC with splunk-logging, as one batch.
// Usage: send.js PORT TOKEN

const { readFileSync } = require("node:fs");
const { Logger } = require("splunk-logging");

const [port, token] = process.argv.slice(2);
const logger = new Logger({ token, url: `https://127.0.0.1:${port}`, maxBatchCount: 0 });
logger.requestOptions.strictSSL = true;
logger.error = (error) => {
  throw error;
};

for (const message of readFileSync(0, "utf8").split("\n").filter(Boolean)) {
  logger.send({ message, severity: "warn" });
}
logger.flush((error, _response, body) => {
  if (error || body.code !== 0) {
    throw error ?? new Error(JSON.stringify(body));
  }
});
