import { basename, join } from 'node:path';
import { isObject } from '../../model/json.ts';
import { listSome } from '../../model/words.ts';
import type { Fact } from '../confinement/model.ts';
import { tidyPath } from '../files.ts';
import { isFile } from '../folders.ts';
import { buildOf } from './compose-build.ts';
import { groupsOf, overridesBeside, variantsAmong } from './compose-folders.ts';
import { gapsIn, TOP_KEYS, unreadIn } from './compose-keys.ts';
import { ADVICE, type LoadedProject, librariesAmong, projectsOf } from './compose-project.ts';
import { readReferenced } from './compose-references.ts';
import { hostPath, type Project, type Service } from './compose-service.ts';
import type { Stack } from './compose-stacks.ts';
import { commandOf, definedIn, entriesOf, ownCommandOf, workloadOf } from './compose-workload.ts';
import { type Contents, type Entry, joinContents, type Manifests, type Workload, withoutDefaults } from './model.ts';
import type { ManifestNode } from './node.ts';
import { whereAgreed } from './readings.ts';

export function isCompose(document: ManifestNode): boolean {
  if (isObject(document.at('services').value)) return true;
  // An override may set nothing but a network or a volume.
  const sections = document.fields.filter(({ key }) => !key.startsWith('x-'));
  const hasOnlySections = document.fields.length > 0 && sections.every(({ key }) => TOP_KEYS.includes(key));
  const { path } = document.tree;
  if (document.at('include').isSet) return /compose/i.test(path);
  return hasOnlySections && /compose|override/i.test(basename(path));
}

/**
 * `images` are the Dockerfiles among the manifests: a service that builds one inherits its user and its command.
 * `unnamed` holds the paths that were only found in a folder. The result has the files that `include` and `extends` add.
 */
export async function readCompose(given: ManifestNode[], unnamed: Set<string>, images: Workload[]): Promise<Manifests> {
  const referenced = await readReferenced(given);
  const documents = [...given, ...referenced.documents];
  for (const document of documents) expectShapes(document);
  const exempt = librariesAmong(documents)
    .filter((document) => !referenced.documents.includes(document))
    .flatMap((document) => document.at('services').fields)
    .map((block) => block.cite('counts only where it is extended'));
  const projects = projectsOf(given, referenced.documents, unnamed);
  const variants = groupsOf(given, unnamed).flatMap((group) => variantsAmong(group, unnamed));
  const overrides = await Promise.all(projects.map(({ stack }) => overridesBeside(stack, unnamed)));
  const contents = joinContents([
    ...projects.flatMap((project) => [
      ...project.services.map((service) => readService(service, project, images)),
      { gaps: [...project.gaps, ...gapsIn(project)], notes: noteOn(project.stack) },
    ]),
    { entries: documents.flatMap(valuesIn), exempt, gaps: [...variants, ...overrides.flat()] },
  ]);
  return { ...contents, files: referenced.files, filesBeside: await dotEnvFilesOf(projects) };
}

/** Compose takes variables from the `.env` of each project's folder, without being told to. */
async function dotEnvFilesOf(projects: Project[]): Promise<string[]> {
  const folders = new Set(projects.flatMap((project) => [...(project.folders?.values() ?? [])]));
  const paths = [...folders].map((folder) => tidyPath(join(folder, '.env')));
  const exist = await Promise.all(paths.map(isFile));
  return paths.filter((_, index) => exist[index]);
}

/** The files that a service mounts as configs. */
function configFilesOf(service: Service, project: Project): Entry[] {
  return service.all('configs').flatMap((item): Entry[] => {
    const node = definedIn(project, 'configs', item, 'file');
    if (!node?.text) return [];
    const file = {
      path: hostPath(node.text, node, project) ?? node.text,
      holds: 'one value',
      isSecret: false,
    } as const;
    return [{ name: '*', form: 'reference', file, ...node.fact(`file ${node.text}`, 'the file of a config') }];
  });
}

function noteOn(stack: Stack): string[] {
  const paths = [...new Set(stack.map(({ tree }) => tree.path))];
  return paths.length > 1 ? [`Compose files were merged in this order: ${listSome(paths, 10)}.`] : [];
}

function expectShapes(document: ManifestNode): void {
  const blocks = document.at('services').fields;
  document.at('services').expect('block', ...blocks.map(({ key }) => key));
  for (const block of blocks) {
    block.expect('list', 'ports', 'volumes', 'cap_add', 'cap_drop', 'security_opt', 'devices', 'volumes_from');
    block.expect('list', 'device_cgroup_rules', 'secrets', 'configs', 'pre_start', 'post_start', 'pre_stop');
  }
}

function describe(service: Service, project: Project, images: Workload[]): [Workload, Partial<Contents>] {
  const { image, sources, inline = {} } = buildOf(service, project, images);
  const written = workloadOf(service, project, image);
  const workload = { ...written, buildSources: sources, unread: [...(written.unread ?? []), ...unreadIn(service)] };
  return [service.doubt ? withoutDefaults(workload, service.doubt) : workload, inline];
}

function mayBeMerged({ place }: Service): Fact<never> {
  return place.unknown(`another file defines it too, and may be meant to be merged with this one; ${ADVICE}`);
}

function readService(service: Service, project: LoadedProject, images: Workload[]): Contents {
  const [alone, inline] = describe(service, project, images);
  const { ifMerged } = project;
  const twin = ifMerged?.services.find(({ name }) => name === service.name);
  const merged = ifMerged && twin && describe(twin, ifMerged, images)[0];
  const workload = merged ? whereAgreed(alone, merged, mayBeMerged(service)) : alone;
  const test = commandOf([service.one('healthcheck', 'test')], `the health check of ${service.name}`);
  const commands = [ownCommandOf(service), test, ...(alone.setupCommands ?? [])].filter(
    (command) => command !== undefined,
  );
  return joinContents([{ workloads: [workload], commands, entries: configFilesOf(service, project) }, inline]);
}

/** As the file has them: a value that a later file replaces is still stored here. */
function valuesIn(document: ManifestNode): Entry[] {
  const valuesOf = (block: ManifestNode, role?: string): Entry[] =>
    entriesOf(
      [...block.fields, ...(Array.isArray(block.value) ? block.items : [])].filter(({ tag }) => tag !== 'reset'),
      role,
    );
  const inServices = document.at('services').fields.flatMap((block) => {
    const hooks = ['pre_start', 'post_start', 'pre_stop'].flatMap((key) => block.at(key).items);
    const environments = [block, ...hooks].flatMap((owner) => valuesOf(owner.at('environment')));
    return [...environments, ...valuesOf(block.at('build', 'args'), 'build argument')];
  });
  const inConfigs = document.at('configs').fields.flatMap((config): Entry[] => {
    const content = config.at('content').written(`the content of the config ${config.key}`);
    return content ? [{ name: config.key, form: 'literal', ...content }] : [];
  });
  return [...inServices, ...inConfigs];
}
