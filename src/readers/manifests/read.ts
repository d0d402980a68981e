import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { inFile } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import type { TextFile } from '../files.ts';
import { isCompose, readCompose } from './compose.ts';
import { isDockerfile, readDockerfile } from './dockerfile.ts';
import { documentsOf } from './documents.ts';
import { isKubernetes, readKubernetes } from './kubernetes.ts';
import { type Contents, joinContents, type Manifests } from './model.ts';
import type { ManifestNode } from './node.ts';
import { filesAt } from './paths.ts';
import { isUnit, readUnits } from './systemd.ts';

const NO_MANIFEST = 'this is no manifest that the scanner knows; name the manifests without it';
const BEFORE_MERGE = 'is also set by a later <<, which Helm prefers and Kustomize does not; put the << first';
const DOCUMENT_NAME = /\.(?:ya?ml|json)$|^Kustomization$/i;

/** Each file is recognised by its name or its content. A missing or invalid one is a usage error. */
export async function readManifests(paths: readonly string[]): Promise<Manifests> {
  const { files, inFolders, filesBeside, gaps } = await filesAt(paths);
  const notes: string[] = [];
  /** A template is often not valid in its own format. That is no mistake, but nothing in it can be judged. */
  const unlessTemplate = <Result>(file: TextFile, read: () => Result[]): Result[] => {
    try {
      return read();
    } catch (error) {
      const line = file.text.split('\n').findIndex((text) => /^(?!\s*#).*(?:\{\{|\{%)/.test(text)) + 1;
      if (!(error instanceof UsageError) || line === 0) throw error;
      gaps.push(inFile(file.path, line, 'this is a template; render it first'));
      return [];
    }
  };
  // In a folder, a source file that starts with "from" is no Dockerfile.
  const dockerfiles = files.filter((file) => isDockerfile(inFolders.has(file) ? { ...file, text: '' } : file));
  const units = files.filter((file) => !dockerfiles.includes(file) && isUnit(file));
  const others = files.filter((file) => !dockerfiles.includes(file) && !units.includes(file));
  const documents = others.flatMap((file) =>
    unlessTemplate(file, () => manifestsIn(file, inFolders.has(file), { gaps, notes })),
  );
  const images = joinContents(dockerfiles.flatMap((file) => unlessTemplate(file, () => [readDockerfile(file)])));
  const validUnits = units.filter((file) => unlessTemplate(file, () => [readUnits([file])]).length > 0);
  const composeFiles = documents.filter((document) => !isKubernetes(document));
  const unnamed = new Set([...inFolders].map(({ path }) => path));
  const compose = await readCompose(composeFiles, unnamed, images.workloads);
  const contents = joinContents([
    readKubernetes(documents.filter(isKubernetes), gaps.length > 0),
    compose,
    readUnits(validUnits),
    images,
    { gaps, notes },
  ]);
  return { ...contents, files: [...files, ...compose.files], filesBeside: [...filesBeside, ...compose.filesBeside] };
}

/** Something else in a named file is a mistake. In a folder it is unread, as it may deploy in another way. */
function manifestsIn(
  file: TextFile,
  isInFolder: boolean,
  { gaps, notes }: Pick<Contents, 'gaps' | 'notes'>,
): ManifestNode[] {
  if (isInFolder && !DOCUMENT_NAME.test(basename(file.path))) {
    gaps.push(inFile(file.path, undefined, NO_MANIFEST));
    return [];
  }
  const documents = documentsOf(file, { gaps, notes });
  const isKnown = (document: ManifestNode): boolean => isKubernetes(document) || isCompose(document);
  const stranger = documents.find((document) => !isKnown(document));
  if (stranger && !isInFolder) {
    throw stranger.invalid(
      'this is not a manifest. Give Kubernetes objects (with apiVersion and kind), a Compose file (with services), a Dockerfile or a systemd unit.',
    );
  }
  // A folder of a rendered chart has one for each template that is switched off.
  if (documents.length === 0 && !isInFolder) gaps.push(inFile(file.path, undefined, 'nothing is written'));
  if (stranger) gaps.push(stranger.cite(NO_MANIFEST));
  for (const { tree } of documents.filter(isKubernetes)) {
    const [contested] = tree.contestedKeys?.() ?? [];
    if (contested) gaps.push(inFile(file.path, contested.line, `${quote(contested.key)} ${BEFORE_MERGE}`));
  }
  return documents.filter(isKnown);
}
