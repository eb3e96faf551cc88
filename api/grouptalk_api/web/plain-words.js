// The server words its remedies for programs and terminals. These are the page's own.

const BY_CODE = {
  starting: "The job is about to start.",
  workers_busy: "It starts when the jobs before it are done.",
  no_worker: "Training is not running on this server at the moment. The job is kept, and starts once it is.",
  missing_extra: "This server was installed without training. The job is kept until that is added.",
  job_not_found: "This job does not exist. It may have been deleted.",
  dataset_not_found: "This dataset does not exist. It may have been deleted.",
  model_not_found: "This model does not exist. It may have been deleted.",
  job_finished: "This job has already ended.",
  job_active: "This job is not over. Cancel it first.",
  dataset_in_use: "An unfinished job uses this dataset. Wait for it, or cancel it first.",
  model_in_use: "This is the server's default model, or an unfinished job starts from it.",
  queue_full: "Too many jobs are waiting. Wait for one, or cancel some.",
};
// What stands before these names the user's own columns and texts, so it stays.
const COLUMN_FLAG = /with --caption-column(, or with `caption_column` over HTTP| .*(?=\.$))?/;

export const plainWords = ({ code, message }) =>
  BY_CODE[code] ?? message.replace(COLUMN_FLAG, "under “Caption column”");

export const asksForColumn = ({ message }) => COLUMN_FLAG.test(message);

/** For `catch`: throws the error again, in plain words. */
export function reword(error) {
  if (typeof error.code === "string") error.message = plainWords(error);
  throw error;
}
