// Prisma's driver adapter for pg, taught the three types of the catalogs that it lacks,
// so that the schema engine can read a database through it.
import { PrismaPg } from '@prisma/adapter-pg';

const CHAR = 18;
const AS_TEXT = { [CHAR]: 25, 19: 25, 1003: 1009 }; // "char", name and name[]
const PRISMA_CHARACTER = 6;

/** @param {string} database */
export function adapterFor(database) {
  const factory = new PrismaPg({ database });
  const connect = factory.connect.bind(factory);

  factory.connect = async () => {
    const adapter = await connect();
    const { performIO, queryRaw } = adapter;

    adapter.queryRaw = async (query) => {
      const { fields, rows } = await performIO.call(adapter, query);
      const asText = fields.map((field) => (
        { ...field, dataTypeID: AS_TEXT[field.dataTypeID] ?? field.dataTypeID }));
      const result = await queryRaw.call(
        { performIO: async () => ({ fields: asText, rows }) }, query);

      result.columnTypes = result.columnTypes.map(
        (type, i) => (fields[i].dataTypeID === CHAR ? PRISMA_CHARACTER : type));
      return result;
    };
    return adapter;
  };
  return factory;
}
