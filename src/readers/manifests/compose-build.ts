/** The image that a Compose service builds, where its Dockerfile is at hand. */

import { resolve } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { hostPath, type Project, type Service } from './compose-service.ts';
import { entriesOf } from './compose-workload.ts';
import { readDockerfile } from './dockerfile.ts';
import { isRemote } from './dockerfile-stages.ts';
import { type BuildSource, type Contents, joinContents, type Workload, type Written } from './model.ts';
import type { ManifestNode } from './node.ts';

interface Build {
  image?: Workload;
  sources: BuildSource[];
  /** Of a Dockerfile that stands in the service itself. */
  inline?: Partial<Contents>;
}

function readInline(written: ManifestNode): Partial<Contents> {
  const { path } = written.tree;
  // So that its lines keep their numbers in the Compose file.
  const above = '\n'.repeat(written.tree.lineOf(written.path) ?? 0);
  try {
    const text = above + (written.text ?? '').replaceAll('$$', '$');
    return readDockerfile({ role: 'manifest', path, sha256: '', text });
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { gaps: [written.cite('the inline Dockerfile cannot be read')] };
  }
}

function sourceAt({ value, evidence }: Written): BuildSource[] {
  const image = /^docker-image:\/\/(.+)/.exec(value)?.[1];
  if (image) return [{ kind: 'image', value: image, evidence }];
  return isRemote(value) && !value.startsWith('oci-layout:') ? [{ kind: 'url', value, evidence }] : [];
}

export function buildOf(service: Service, project: Project, images: Workload[]): Build {
  if (!service.one('build').isSet) return { sources: [] };
  const setting = (key: string): ManifestNode => service.one('build', key);
  const [context, written] = [setting('context'), setting('dockerfile_inline')];
  const inline = written.isSet ? joinContents([readInline(written)]) : undefined;
  // With no context, it is the project's folder, also for a service that is extended from another.
  const folder = hostPath(context.text ?? '.', context.isSet ? context : service.place, project);
  const path = folder && resolve(folder, setting('dockerfile').text ?? 'Dockerfile');
  const file = inline ? inline.workloads[0] : images.find(({ evidence }) => resolve(evidence.file ?? '') === path);
  const contexts = entriesOf(
    service.named('build', 'additional_contexts').map(([, node]) => node),
    'the build context',
  );
  const image = file?.buildWith?.(
    setting('target').text,
    contexts.map(({ name }) => name),
  );
  const named = [context.written('the build context') ?? [], contexts].flat();
  return {
    image,
    sources: [...named.flatMap(sourceAt), ...(image?.buildSources ?? [])],
    inline: { ...inline, workloads: [] },
  };
}
