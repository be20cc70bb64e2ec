// Runs Debian's postgres_exporter with tools/postgres-exporter.yaml, as a member of
// pg_monitor.  tools/test-libraries starts this, with a cluster in the PG* variables.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

/** @returns {Promise<string>} A free address on the loopback interface. */
async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

/** @param {string} address */
async function scrape(address) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await (await fetch(`http://${address}/metrics`)).text();
    } catch (error) {
      if (attempt === 100) throw error;
      await sleep(100);
    }
  }
}

test('postgres_exporter', async (t) => {
  const db = new pg.Client();
  await db.connect();
  t.after(() => db.end());
  await db.query(`
    CREATE ROLE exporter LOGIN IN ROLE pg_monitor;
    CREATE EXTENSION killidx;
    CREATE TABLE jobs AS SELECT generate_series(1, 120000) AS id;
    CREATE INDEX jobs_ready ON jobs USING killidx (id)`);

  const address = await freeAddress();
  const { PGHOST, PGPORT, PGDATABASE } = process.env;
  const exporter = spawn(join(import.meta.dirname, 'postgres_exporter'), [
    `--web.listen-address=${address}`,
    `--extend.query-path=${join(import.meta.dirname, 'postgres-exporter.yaml')}`,
    '--disable-default-metrics', '--disable-settings-metrics', '--no-collector.bgwriter',
  ], {
    stdio: 'ignore',
    env: {
      DATA_SOURCE_NAME:
        `host=${PGHOST} port=${PGPORT} dbname=${PGDATABASE} user=exporter sslmode=disable`,
    },
  });
  t.after(() => exporter.kill());

  assert.doesNotMatch(await scrape(address), /^killidx_problem/m, 'all is well');
  await db.query('DELETE FROM jobs WHERE id + 0 > 10');
  await db.query("SELECT killidx_clean('jobs'), pg_stat_force_next_flush()");

  const metrics = await scrape(address);
  assert.match(metrics, /^pg_exporter_last_scrape_error 0$/m);
  assert.match(metrics,
    /^killidx_problem_present\{index="jobs_ready",problem="table is mostly dead rows".*\} 1$/m);
  assert.match(metrics, /^killidx_entries_removed\{index="jobs_ready".*\} 119990$/m);
});
