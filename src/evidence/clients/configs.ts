import { source } from '../../define/source.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import type { ClientEntry } from '../../readers/clients/config.ts';
import type { Clients } from '../../settings/target.ts';

/** The client configs that bear on this server; undecided if none was given. */
export const givenConfigs = source({
  collect: (_, { target }): Clients =>
    target.clients ?? halt(undecided('No client config was given.', INPUT.clientConfig)),
});

/** This server's entry in a client config; undecided if it has none. */
export const serverEntry = source({
  needs: { clients: givenConfigs },
  collect: ({ clients: { entry } }): ClientEntry =>
    entry ?? halt(undecided('No client config has an entry for this server.', INPUT.clientConfig)),
});
