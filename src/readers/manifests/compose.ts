import { basename, dirname, resolve } from 'node:path';
import { isObject } from '../../model/json.ts';
import { type Project, Service } from './compose-service.ts';
import { commandOf, entriesOf, ownCommandOf, workloadOf } from './compose-workload.ts';
import { type Contents, type Entry, joinContents, type Workload, withoutDefaults } from './model.ts';
import type { ManifestNode } from './node.ts';

const ADVICE = 'use the output of docker compose config';

export function isCompose(document: ManifestNode): boolean {
  const includesOthers = document.at('include').isSet && /compose/i.test(document.tree.path);
  return includesOthers || isObject(document.at('services').value);
}

/** `images` are the Dockerfiles among the manifests: a service that builds one inherits its user and its command. */
export function readCompose(documents: ManifestNode[], images: Workload[]): Contents {
  return joinContents(
    projectsOf(documents).flatMap((project) => [
      ...project.services.map((service) => readService(service, project, images)),
      ...project.documents.map(besideTheServices),
    ]),
  );
}

function isWhole(service: ManifestNode): boolean {
  return ['image', 'build', 'extends'].some((key) => service.at(key).isSet);
}

/** A file that only makes sense on top of an earlier one is merged into it, as by `docker compose -f a -f b`. */
function projectsOf(documents: ManifestNode[]): Project[] {
  const isOverride = (document: ManifestNode): boolean =>
    /override/i.test(basename(document.tree.path)) || !document.at('services').fields.every(isWhole);
  const projects: Project[] = [];
  for (const document of [...documents.filter((item) => !isOverride(item)), ...documents.filter(isOverride)]) {
    const blocks = document.at('services').fields;
    document.at('services').expect('block', ...blocks.map(({ key }) => key));
    const sharesService = ({ services }: Project): boolean =>
      services.some(({ name }) => document.at('services', name).isSet);
    const base = isOverride(document) ? projects.findLast(sharesService) : undefined;
    const project = base ?? { documents: [], services: [] };
    if (!base) projects.push(project);
    project.documents.push(document);
    for (const block of blocks) addService(project, block, document);
  }
  for (const { documents: files, services } of projects) {
    // Without the file below it, even a service that names its image may have more settings there.
    const isLoose = files.every(isOverride);
    for (const service of services.filter(({ layers }) => isLoose || !layers.some(isWhole))) {
      service.doubt ??= service.place.unknown('this file overrides another, which was not given');
    }
  }
  return projects;
}

function addService(project: Project, block: ManifestNode, document: ManifestNode): void {
  block.expect('list', 'ports', 'volumes', 'cap_add', 'cap_drop', 'security_opt');
  const added = new Service(block.key, [block]);
  for (let parent = block.at('extends'); parent.isSet && !added.doubt; parent = added.place.at('extends')) {
    const extended = document.at('services', parent.text ?? parent.at('service').text ?? '');
    const isRepeated = added.layers.some(({ key }) => key === extended.key);
    if (parent.at('file').isSet || !extended.isSet || isRepeated) {
      added.doubt = parent.unknown(`it extends a service that is not in this file; ${ADVICE}`);
    } else added.layers.unshift(extended);
  }
  const earlier = project.services.find(({ name }) => name === block.key);
  if (!earlier) project.services.push(added);
  else {
    earlier.layers.push(...added.layers);
    earlier.doubt ??= added.doubt;
  }
}

function imageBuiltBy(service: Service, images: Workload[]): Workload | undefined {
  const build = service.one('build');
  // Only the last stage of a Dockerfile is read.
  if (!build.isSet || build.at('target').isSet) return undefined;
  const context = build.text ?? build.at('context').text ?? '.';
  const dockerfile = resolve(dirname(build.tree.path), context, build.at('dockerfile').text ?? 'Dockerfile');
  return images.find(({ evidence }) => resolve(evidence.file ?? '') === dockerfile);
}

function readService(service: Service, project: Project, images: Workload[]): Partial<Contents> {
  const written = workloadOf(service, project, imageBuiltBy(service, images));
  const workloads = [service.doubt ? withoutDefaults(written, service.doubt) : written];
  const test = commandOf([service.one('healthcheck', 'test')], `the health check of ${service.name}`);
  const hooks = service.hooks.map((hook) => commandOf([hook.at('command')], `the command of ${hook.key}`));
  const entries = [...written.environment, ...entriesOf(service.one('build', 'args'), 'build argument')];
  const commands = [ownCommandOf(service), test, ...hooks].filter((command) => command !== undefined);
  return { workloads, entries, commands };
}

function besideTheServices(document: ManifestNode): Partial<Contents> {
  const entries = document.at('configs').fields.flatMap((config): Entry[] => {
    const content = config.at('content').written(`the content of the config ${config.key}`);
    return content ? [{ name: config.key, form: 'literal', ...content }] : [];
  });
  const include = document.at('include');
  const gaps = include.isSet ? [include.cite(`it includes other files; ${ADVICE}`)] : [];
  return { entries, gaps };
}
