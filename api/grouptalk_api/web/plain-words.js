// The server words its remedies for programs and terminals. These are the page's own.

const ERRORS = {
  job_not_found: "This job does not exist. It may have been deleted.",
  dataset_not_found: "This dataset does not exist. It may have been deleted.",
  model_not_found: "This model does not exist. It may have been deleted.",
  job_finished: "This job has already ended.",
  job_active: "This job is not over. Cancel it first.",
  dataset_in_use: "An unfinished job uses this dataset. Wait for it, or cancel it first.",
  model_in_use: "This is the server's default model, or an unfinished job starts from it.",
  check_failed: "The check of this dataset broke off. Upload it again; the server's log has the cause.",
};
const WAITS = {
  starting: "The job is about to start.",
  workers_busy: "It starts when the jobs before it are done.",
  no_worker: "Training is not running on this server at the moment. The job is kept, and starts once it is.",
  missing_extra: "This server was installed without training. The job is kept until that is added.",
};
// What stands before these names the user's own columns and texts, so it stays.
const COLUMN_FLAG = /with --caption-column(, or with `caption_column` over HTTP| .*(?=\.$))?/;
const MORE_FILES = "Mend what `problems` lists, with more files.";

export const plainWords = ({ code, message }) =>
  ERRORS[code] ??
  message.replace(COLUMN_FLAG, "under “Caption column”").replace(MORE_FILES, "Mend the problems, and upload again.");

/** Why a job has not started. */
export const reasonToWait = ({ code, message }) => WAITS[code] ?? message;

export const asksForColumn = ({ message }) => COLUMN_FLAG.test(message);
