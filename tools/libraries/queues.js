// Runs jobs through each library before, during and after following the advisor.
// tools/test-libraries starts it, with a cluster in the PG* variables.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

import graphileWorker from './graphile-worker.js';
import pgBoss from './pg-boss.js';

/**
 * @typedef {object} Library
 * @property {string} name
 * @property {string} claimIndex The index that its workers take jobs from.
 * @property {string} unfinished A query that counts the jobs that are not done.
 * @property {(database: string, numbers: number[]) => Promise<void>} add
 *   Installs the library's schema if need be, and adds a job for each number.
 * @property {(database: string, workers: number, handle: (number: number) => void)
 *   => Promise<void>} drain Runs jobs until none is left, and disconnects.
 * @property {(database: string) => Promise<void>} [audit]
 *   Runs the library's own check of its schema.
 *
 * @typedef {{buffers: number, wal: number}} Cost
 */

const JOBS = 5000;
const WORKERS = 4;

/** @param {string} database */
async function connect(database) {
  const client = new pg.Client({ database, application_name: 'check' });
  await client.connect();
  return client;
}

/**
 * @param {pg.Client} db
 * @param {string} query
 * @returns {Promise<number>} The query's only value.
 */
async function numberOf(db, query) {
  const { rows } = await db.query({ text: query, rowMode: 'array' });
  return Number(rows[0][0]);
}

/**
 * The running totals for the library's tables.  A backend has reported its counts
 * by the time that it has gone.
 *
 * @param {pg.Client} db
 * @returns {Promise<Cost>}
 */
async function totals(db) {
  while (await numberOf(db, `SELECT count(*) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name <> 'check'`)) {
    await sleep(10);
  }
  await db.query('SELECT pg_stat_force_next_flush()');
  return {
    buffers: await numberOf(db, `SELECT sum(heap_blks_hit + heap_blks_read
      + coalesce(idx_blks_hit + idx_blks_read, 0)) FROM pg_statio_user_tables`),
    wal: await numberOf(db, "SELECT pg_current_wal_insert_lsn() - '0/0'"),
  };
}

/**
 * Adds a batch of jobs and runs it, and checks that each job ran exactly once.
 *
 * @param {Library} library
 * @param {pg.Client} db
 * @param {{oldSnapshot?: boolean, meanwhile?: () => Promise<void>}} [how]
 *   `meanwhile` starts with the first job.
 * @returns {Promise<Cost>} What it cost to claim and finish a job, on average.
 */
async function runBatch(library, db, { oldSnapshot = false, meanwhile } = {}) {
  const numbers = Array.from({ length: JOBS }, (_, number) => number);
  const runs = numbers.map(() => 0);
  /** @type {Promise<void> | undefined} */
  let started;

  await library.add(db.database, numbers);
  await db.query('VACUUM ANALYZE');
  const old = await connect(db.database);
  if (oldSnapshot) await old.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

  const before = await totals(db);
  await library.drain(db.database, WORKERS, (number) => {
    runs[number]++;
    started ??= meanwhile?.();
  });
  await started;
  const after = await totals(db);
  await old.query('ROLLBACK');
  await old.end();

  assert.deepEqual(numbers.filter((number) => runs[number] !== 1), [], 'each job runs once');
  assert.equal(await numberOf(db, library.unfinished), 0, 'no job is left');
  return {
    buffers: Math.round((after.buffers - before.buffers) / JOBS),
    wal: Math.round((after.wal - before.wal) / JOBS),
  };
}

/**
 * @param {Library} library
 * @param {pg.Client} db
 */
async function check(library, db) {
  const advise = async () => (await db.query('SELECT * FROM killidx_candidates')).rows;

  await db.query('CREATE EXTENSION killidx');
  const btree = {
    calm: await runBatch(library, db),
    old: await runBatch(library, db, { oldSnapshot: true }),
  };

  const advice = await advise();
  console.table(advice, ['index', 'wasted_reads', 'reason']);
  assert.equal(advice[0]?.index, library.claimIndex, 'the claim\'s index comes first');

  await runBatch(library, db, {
    async meanwhile() {
      for (const command of advice.flatMap((row) => row.commands)) await db.query(command);
    },
  });
  const killidx = {
    calm: await runBatch(library, db),
    old: await runBatch(library, db, { oldSnapshot: true }),
  };
  console.table({
    'btree': btree.calm,
    'killidx': killidx.calm,
    'btree, old snapshot': btree.old,
    'killidx, old snapshot': killidx.old,
  });

  assert.deepEqual(await advise(), [], 'no advice is left');
  await db.query('SELECT killidx_verify(index, true) FROM killidx_activity');
  assert.ok(killidx.calm.buffers <= 1.1 * btree.calm.buffers, 'a calm queue is no dearer');
  assert.ok(killidx.old.buffers <= 2 * killidx.calm.buffers, 'an old snapshot costs little');
  assert.ok(killidx.old.buffers <= btree.old.buffers / 2, 'and far less than with btree');
  await library.audit?.(db.database);
}

for (const library of [pgBoss, graphileWorker]) {
  test(library.name, async (t) => {
    const database = library.name.replace('-', '_');
    const admin = await connect('postgres');
    await admin.query(`CREATE DATABASE ${database}`);
    await admin.end();

    const db = await connect(database);
    t.after(() => db.end());
    await check(library, db);
  });
}
