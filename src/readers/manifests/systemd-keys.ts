/** The directives of systemd, and the values that it accepts for those that are judged. */

import { oncePer } from '../../model/lookup.ts';
import { names } from './names.ts';

/** Each takes a boolean, or one of these words. systemd ignores any other value, the empty one too. */
export const SWITCHES = new Map<string, string[]>([
  ...names(`
    DynamicUser LockPersonality MemoryDenyWriteExecute NoNewPrivileges PermissionsStartOnly PrivateDevices
    PrivateNetwork ProtectClock ProtectKernelLogs ProtectKernelModules ProtectKernelTunables RestrictRealtime
    RestrictSUIDSGID`).map((key): [string, string[]] => [key, []]),
  ['PrivateUsers', ['self', 'identity', 'full']],
  ['ProtectHome', ['read-only', 'tmpfs']],
  ['ProtectSystem', ['full', 'strict']],
]);

/** Old names, which fill the same list as the new ones. */
export const RENAMED = new Map([
  ['InaccessibleDirectories', 'InaccessiblePaths'],
  ['ReadOnlyDirectories', 'ReadOnlyPaths'],
  ['ReadWriteDirectories', 'ReadWritePaths'],
]);

const LISTENERS = names(`
  ListenDatagram ListenFIFO ListenMessageQueue ListenNetlink ListenSequentialPacket ListenSpecial ListenStream
  ListenUSBFunction`);

/** An empty value for one of a group clears them all. */
export const CLEARED_TOGETHER = [['BindPaths', 'BindReadOnlyPaths'], LISTENERS];

export const COMMANDS = names(`
  ExecCondition ExecStartPre ExecStart ExecStartPost ExecReload ExecReloadPost ExecStopPre ExecStop ExecStopPost`);

/** They rest on rights that the manager of an ordinary account has only in a user namespace. */
export const NEEDS_NAMESPACE = names(`
  BindPaths BindReadOnlyPaths CapabilityBoundingSet ExecPaths InaccessiblePaths NoExecPaths PrivateDevices
  PrivateNetwork ProtectHome ProtectSystem ReadOnlyPaths RootDirectory RootImage TemporaryFileSystem`);

/** They may cut traffic off, by rules that the unit does not show. */
export const OTHER_FILTERS = names(
  'BPFProgram IPEgressFilterPath IPIngressFilterPath NFTSet RestrictNetworkInterfaces',
);

const JUDGED = [
  ...SWITCHES.keys(),
  ...COMMANDS,
  ...NEEDS_NAMESPACE,
  ...OTHER_FILTERS,
  ...names(`
    AmbientCapabilities AppArmorProfile CacheDirectory Environment EnvironmentFile ExtensionDirectories ExtensionImages
    Group IPAddressAllow IPAddressDeny LoadCredential LoadCredentialEncrypted LogsDirectory MountImages
    NetworkNamespacePath OpenFile ReadWritePaths RestrictAddressFamilies SELinuxContext SetCredential
    SetCredentialEncrypted Slice Sockets StandardInput StateDirectory SupplementaryGroups SystemCallFilter TasksMax User`),
];

/** By the reason why each undoes nothing that is judged. A name that ends in `*` stands for all that start so. */
const HARMLESS = {
  saysWhenItStartsAndStops: names(`
    BusName ExitType FailureAction FileDescriptorStore* FinalKillSignal GuessMainPID IgnoreSIGPIPE KillMode KillSignal
    NonBlocking NotifyAccess OOMPolicy PIDFile RebootArgument ReloadSignal RemainAfterExit Restart RestartForceExitStatus
    RestartKillSignal RestartMaxDelaySec RestartMode RestartPreventExitStatus RestartSec RestartSteps RuntimeMaxSec
    RuntimeRandomizedExtraSec SendSIGHUP SendSIGKILL StartLimit* SuccessExitStatus SysVStartPriority Timeout* Type
    WatchdogSec WatchdogSignal`),
  limitsResources: names(`
    AllowedCPUs AllowedMemoryNodes BlockIO* CPU* CacheDirectoryAccounting CacheDirectoryQuota Coredump* DefaultMemory*
    Delegate DelegateSubgroup DisableControllers IO* IPAccounting Limit* LogsDirectoryAccounting LogsDirectoryQuota
    ManagedOOM* MemoryAccounting MemoryHigh MemoryKSM MemoryLimit MemoryLow MemoryMax MemoryMin MemoryPressure*
    MemorySwapMax MemoryZSwap* NUMAMask NUMAPolicy Nice OOMScoreAdjust Startup* StateDirectoryAccounting
    StateDirectoryQuota TasksAccounting TimerSlackNSec`),
  saysWhereOutputGoes: names(`
    LogExtraFields LogFilterPatterns LogLevelMax LogNamespace LogRateLimit* StandardError StandardOutput Syslog* TTY*
    Utmp*`),
  preparesTheProcess: names(`
    BindLogSockets CacheDirectoryMode ConfigurationDirectory ConfigurationDirectoryMode ExecSearchPath ImportCredential
    LogsDirectoryMode MountAPIVFS PassEnvironment Personality RootDirectoryStartOnly RootEphemeral RootHash
    RootHashSignature RootImageOptions RootImagePolicy RootVerity RuntimeDirectory RuntimeDirectoryMode
    RuntimeDirectoryPreserve SetLoginEnvironment StandardInputData StandardInputText StateDirectoryMode UMask
    UnsetEnvironment WorkingDirectory`),
  onlyTightens: names(`
    DeviceAllow DevicePolicy KeyringMode MountFlags PrivateBPF PrivateIPC PrivateMounts PrivatePIDs PrivateTmp ProcSubset
    ProtectControlGroups ProtectHostname ProtectProc RemoveIPC RestrictFileSystems RestrictNamespaces SmackProcessLabel
    SocketBindAllow SocketBindDeny SystemCallArchitectures SystemCallErrorNumber SystemCallLog`),
  staysWithinTheBoundingSet: names('SecureBits'),
};

const OF_SERVICE = [...JUDGED, ...Object.values(HARMLESS).flat()];

/** Apart from JoinsNamespaceOf, Service and the listeners, these only order, describe and tune. */
const BY_SECTION = new Map([
  ['Service', OF_SERVICE],
  [
    'Unit',
    names(`
      After AllowIsolate Assert* Before BindTo BindsTo CollectMode Condition* Conflicts DefaultDependencies Description
      Documentation FailureAction* IgnoreOnIsolate Job* JoinsNamespaceOf OnFailure* OnSuccess* PartOf Propagate*
      RebootArgument RefuseManualStart RefuseManualStop ReloadPropagate* Requires RequiresMountsFor Requisite SourcePath
      StartLimit* StopPropagatedFrom StopWhenUnneeded SuccessAction* SurviveFinalKillSignal Upholds Wants
      WantsMountsFor`),
  ],
  ['Install', names('Alias Also DefaultInstance RequiredBy UpheldBy WantedBy')],
  [
    'Socket',
    [
      ...OF_SERVICE,
      ...LISTENERS,
      ...names(`
        Accept Backlog BindIPv6Only BindToDevice Broadcast DeferAcceptSec DirectoryMode FileDescriptorName FlushPending
        FreeBind IPTOS IPTTL KeepAlive* Mark MaxConnections* MessageQueue* NoDelay Pass* PipeSize PollLimit* Priority
        ReceiveBuffer RemoveOnStop ReusePort SELinuxContextFromNet SendBuffer Service SmackLabel* SocketGroup SocketMode
        SocketProtocol SocketUser Symlinks TCPCongestion Timestamping Transparent TriggerLimit* Writable`),
    ],
  ],
]);

export const SECTIONS = [...BY_SECTION.keys()];

const lookupOf = oncePer((known: string[]) => ({
  exact: new Set(known),
  starts: known.filter((name) => name.endsWith('*')).map((name) => name.slice(0, -1)),
}));

export function isKnownIn(section: string, key: string): boolean {
  const known = BY_SECTION.get(section);
  if (!known) return false;
  const { exact, starts } = lookupOf(known);
  return exact.has(key) || starts.some((start) => key.startsWith(start));
}

export const CALL_GROUPS = names(`
  @aio @basic-io @chown @clock @cpu-emulation @debug @default @file-system @io-event @ipc @keyring @known @memlock
  @module @mount @network-io @obsolete @pkey @privileged @process @raw-io @reboot @resources @sandbox @setuid @signal
  @swap @sync @system-service @timer`);
