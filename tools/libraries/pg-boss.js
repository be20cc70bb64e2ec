// Runs jobs through pg-boss.
import assert from 'node:assert/strict';
import { PgBoss } from 'pg-boss';

const QUEUE = 'work';

/**
 * Connects, lets `use` work with the queue, and disconnects.  Maintenance on a
 * timer is off, so that every run does the same work.
 *
 * @param {string} database
 * @param {(boss: PgBoss) => Promise<unknown>} use
 */
async function withBoss(database, use) {
  const boss = await new PgBoss({ database, supervise: false, schedule: false }).start();
  try {
    await use(boss);
  } finally {
    await boss.stop();
  }
}

/** @type {import('./queues.js').Library} */
export default {
  name: 'pg-boss',
  claimIndex: 'pgboss.job_common_i11',
  unfinished: "SELECT count(*) FROM pgboss.job WHERE state <> 'completed'",

  add: (database, numbers) => withBoss(database, async (boss) => {
    await boss.createQueue(QUEUE);
    await boss.insert(QUEUE, numbers.map((number) => ({ data: { number } })));
  }),

  drain: (database, workers, handle) => withBoss(database, async (boss) => {
    const work = async () => {
      for (;;) {
        const [job] = await boss.fetch(QUEUE);
        if (!job) return;
        handle(job.data.number);
        await boss.complete(QUEUE, job.id);
      }
    };
    await Promise.all(Array.from({ length: workers }, work));
    await boss.supervise();
  }),

  audit: (database) => withBoss(database, async (boss) => {
    const report = await boss.detectSchemaDrift();
    assert.ok(report.ok, `pg-boss finds its schema changed: ${JSON.stringify(report)}`);
  }),
};
