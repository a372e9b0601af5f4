// Says why data is missing. The server's messages are written for the author of a query, and name arguments
// that an operator has never seen.

import { sentence } from "./format.js";

const BAD_LINK = "The link may be mistyped or cut short.";

const REWORDED = [
  [/is not a cursor/, `The list has no such page. ${BAD_LINK}`],
  [/ran for longer than/, "The server took too long to work this out."],
  [/are too large|must be from|the query has more than/, "That is more than the server’s limits allow. Try a shorter period or fewer rows."],
  [/shard that holds this device is down/, "The shard that holds this device is down."],
];

/** Explains a request that gave no data, or one of the `errors` of a request that gave some. */
export function reasonFor({ message, status, extensions }) {
  if (extensions?.code === "INCOMPLETE") {
    const [lost, all] = [extensions.missingPartitions.length, extensions.partitions];
    return `A shard is down, so this page leaves out the devices of ${lost} of the ${all} partitions.`;
  }
  if (status === 429) return "The console is over its rate limit, and will try again. Each open tab counts.";
  const reworded = REWORDED.find(([pattern]) => pattern.test(message))?.[1];
  // With status 200, the server has refused one of the query's arguments, and those come from the URL.
  return reworded ?? (status === 200 ? `The server cannot look that up. ${BAD_LINK}` : `${sentence(message)}.`);
}
