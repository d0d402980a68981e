/** Ajv's entry points share their classes, so they are bundled as one part. */
export { Ajv, MissingRefError, type Options, type ValidateFunction } from 'ajv';
export { Ajv2019 } from 'ajv/dist/2019.js';
export { Ajv2020 } from 'ajv/dist/2020.js';
