// Checks the declarations of docs/orms.md.  Each ORM creates a table, whose index is
// then switched and whose key gets a killidx beside it.  A migration must then add a
// column and leave both as they are.  tools/test-libraries starts this, with a cluster
// in the PG* variables.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import * as mikro from '@mikro-orm/postgresql';
import pg from 'pg';
import * as typeorm from 'typeorm';

/**
 * Brings a database in line with a model.  The later model has a column "note", and
 * declares the two killidx indexes.
 *
 * @typedef {(database: string, later: boolean) => Promise<void>} Migrate
 */

const MODULES = join(import.meta.dirname, 'node_modules');

/**
 * Runs a package's command in a new project.
 *
 * @param {Record<string, string>} files
 * @param {string[]} command
 * @param {Record<string, string>} env
 */
async function runInProject(files, [program, ...args], env) {
  const cwd = await mkdtemp(join(tmpdir(), 'killidx-orm.'));
  try {
    await symlink(MODULES, join(cwd, 'node_modules'));
    for (const [name, text] of Object.entries(files)) await writeFile(join(cwd, name), text);
    const { stderr } = await promisify(execFile)(join(MODULES, '.bin', program), args,
      { cwd, env: { ...process.env, ...env } });
    assert.doesNotMatch(stderr, /error/i);
  } finally {
    await rm(cwd, { recursive: true });
  }
}

/** @type {Migrate} */
async function drizzle(database, later) {
  await runInProject({
    'drizzle.config.ts': `export default {
      dialect: 'postgresql', schema: './schema.ts', tablesFilter: ['!killidx_*'],
      dbCredentials: { host: process.env.PGHOST, database: '${database}', ssl: false },
    };`,
    'schema.ts': `import { index, integer, pgTable, text } from 'drizzle-orm/pg-core';
      export const jobs = pgTable('jobs', {
        id: integer().primaryKey(), priority: integer(), ${later ? 'note: text()' : ''}
      }, (t) => ${later
    ? `[index('jobs_ready').using('killidx', t.priority),
        index('jobs_pkey_killidx').using('killidx', t.id)]`
    : "[index('jobs_ready').on(t.priority)]"});`,
  }, ['drizzle-kit', 'push'], {});
}

/**
 * With a driver adapter, Prisma uses the WebAssembly build of its schema engine, which
 * comes from npm.  The variables keep it from fetching anything else.
 *
 * @type {Migrate}
 */
async function prisma(database, later) {
  await runInProject({
    'prisma.config.ts': `import { adapterFor } from '${join(import.meta.dirname, 'prisma-adapter.js')}';
      export default {
        experimental: { adapter: true }, engine: 'js', schema: 'schema.prisma',
        adapter: async () => adapterFor('${database}'),
      };`,
    'schema.prisma': `datasource db {
        provider = "postgresql"
        url      = "postgresql://localhost/${database}?host=${process.env.PGHOST}"
      }
      model jobs {
        id       Int @id
        priority Int?
        ${later ? 'note String?' : ''}
        @@index([priority], map: "jobs_ready")
        ${later ? '@@index([id], map: "jobs_pkey_killidx")' : ''}
      }`,
  }, ['prisma', 'db', 'push', '--skip-generate'], {
    CHECKPOINT_DISABLE: '1',
    PRISMA_QUERY_ENGINE_LIBRARY: '/bin/false',
    PRISMA_SCHEMA_ENGINE_BINARY: '/bin/false',
  });
}

/** @type {Migrate} */
async function typeOrm(database, later) {
  const source = await new typeorm.DataSource({
    type: 'postgres',
    database,
    entities: [new typeorm.EntitySchema({
      name: 'jobs',
      columns: {
        id: { type: 'int', primary: true, primaryKeyConstraintName: 'jobs_pkey' },
        priority: { type: 'int', nullable: true },
        ...later && { note: { type: 'text', nullable: true } },
      },
      indices: later
        ? [{ name: 'jobs_ready', synchronize: false },
          { name: 'jobs_pkey_killidx', synchronize: false }]
        : [{ name: 'jobs_ready', columns: ['priority'] }],
    })],
  }).initialize();
  await source.synchronize().finally(() => source.destroy());
}

/** @type {Migrate} */
async function mikroOrm(database, later) {
  const orm = await mikro.MikroORM.init({
    dbName: database,
    host: process.env.PGHOST,
    schemaGenerator: { ignoreSchema: ['killidx'] },
    entities: [new mikro.EntitySchema({
      name: 'jobs',
      properties: {
        id: { type: 'integer', primary: true },
        priority: { type: 'integer', nullable: true },
        ...later && { note: { type: 'text', nullable: true } },
      },
      indexes: later
        ? [{ name: 'jobs_ready', properties: ['priority'], type: 'killidx' },
          { name: 'jobs_pkey_killidx', properties: ['id'], type: 'killidx' }]
        : [{ name: 'jobs_ready', properties: ['priority'] }],
    })],
  });
  await orm.schema.update().finally(() => orm.close());
}

const INDEXES = `
  SELECT c.oid, relname FROM pg_class c JOIN pg_am am ON am.oid = relam
  WHERE amname = 'killidx' ORDER BY relname`;

/**
 * @param {Migrate} migrate
 * @param {string} schema The extension's.
 * @param {pg.Client} db
 */
async function check(migrate, schema, db) {
  await migrate(db.database, false);
  await db.query(`CREATE SCHEMA IF NOT EXISTS ${schema}; CREATE EXTENSION killidx SCHEMA ${schema}`);
  for (const index of ['jobs_ready', 'jobs_pkey']) {
    const { rows } = await db.query(
      `SELECT unnest(${schema}.killidx_switch_commands($1, 'killidx')) AS command`, [index]);
    for (const { command } of rows) await db.query(command);
  }
  const before = (await db.query(INDEXES)).rows;
  assert.deepEqual(before.map((row) => row.relname), ['jobs_pkey_killidx', 'jobs_ready']);

  await migrate(db.database, true);
  await assert.doesNotReject(db.query('SELECT note FROM jobs'), 'the change is applied');
  assert.deepEqual((await db.query(INDEXES)).rows, before, 'both indexes are untouched');
}

for (const [migrate, schema] of [
  [drizzle, 'public'], [prisma, 'public'], [typeOrm, 'public'], [mikroOrm, 'killidx'],
]) {
  test(migrate.name, async (t) => {
    const database = migrate.name.toLowerCase();
    const admin = new pg.Client();
    await admin.connect();
    await admin.query(`CREATE DATABASE ${database}`);
    await admin.end();

    const db = new pg.Client({ database });
    await db.connect();
    t.after(() => db.end());
    await check(migrate, schema, db);
  });
}
