// Runs jobs through graphile-worker.
import { Logger, makeWorkerUtils, runOnce } from 'graphile-worker';

const logger = new Logger(() => (level, message) => {
  if (level === 'error') console.error(message);
});

/** @param {string} database */
const options = (database) => ({ connectionString: `postgres:///${database}`, logger });

/** @type {import('./queues.js').Library} */
export default {
  name: 'graphile-worker',
  claimIndex: 'graphile_worker.jobs_main_index',
  unfinished: 'SELECT count(*) FROM graphile_worker.jobs',

  async add(database, numbers) {
    const utils = await makeWorkerUtils(options(database));
    try {
      await utils.migrate();
      await utils.addJobs(numbers.map((number) => ({ identifier: 'work', payload: { number } })));
    } finally {
      await utils.release();
    }
  },

  drain: (database, workers, handle) => runOnce({
    ...options(database),
    concurrency: workers,
    taskList: { work: (payload) => handle(payload.number) },
  }),
};
