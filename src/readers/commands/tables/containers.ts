/** From the `--help` of Docker 28 and Podman 5.8, and the older spellings that they still take. */
import type { OptionTable } from '../options.ts';

export const DOCKER: OptionTable = {
  switches: '--debug|-D --tls --tlsverify',
  values: '--config --context|-c --host|-H --log-level|-l --tlscacert --tlscert --tlskey',
};

export const PODMAN: OptionTable = {
  switches: '--remote|-r --syslog --transient-store',
  values: `--cdi-spec-dir --cgroup-manager --config --conmon --connection|-c --events-backend --hooks-dir --identity
    --imagestore --log-level --module --network-cmd-path --network-config-dir --out --root --runroot --runtime
    --runtime-flag --ssh --storage-driver --storage-opt --tls-ca --tls-cert --tls-key --tmpdir --url --volumepath`,
};

const RUN_SWITCHES = `--detach|-d --disable-content-trust --init --interactive|-i --no-healthcheck --oom-kill-disable
  --privileged --publish-all|-P --quiet|-q --read-only --rm --sig-proxy --tty|-t`;

const RUN_VALUES = `--add-host --annotation --attach|-a --blkio-weight --blkio-weight-device --cap-add --cap-drop
  --cgroup-parent --cgroupns --cidfile --cpu-period --cpu-quota --cpu-rt-period --cpu-rt-runtime --cpu-shares|-c --cpus
  --cpuset-cpus --cpuset-mems --detach-keys --device --device-cgroup-rule --device-read-bps --device-read-iops
  --device-write-bps --device-write-iops --dns --dns-option|--dns-opt --dns-search --entrypoint --env|-e --env-file
  --expose --gpus --group-add --health-cmd --health-interval --health-retries --health-start-period --health-timeout
  --hostname|-h --ip --ip6 --ipc --kernel-memory --label|-l --label-file --link-local-ip --log-driver --log-opt
  --mac-address --memory|-m --memory-reservation --memory-swap --memory-swappiness --mount --name --network|--net
  --network-alias|--net-alias --oom-score-adj --pid --pids-limit --platform --publish|-p --pull --restart --runtime
  --security-opt --shm-size --stop-signal --stop-timeout --storage-opt --sysctl --tmpfs --ulimit --user|-u --userns
  --uts --volume|-v --volumes-from --workdir|-w`;

export const DOCKER_RUN: OptionTable = {
  switches: `${RUN_SWITCHES} --use-api-socket`,
  values: `${RUN_VALUES} --cpu-count --cpu-percent --domainname --health-start-interval --io-maxbandwidth --io-maxiops
    --isolation --link --volume-driver`,
};

export const PODMAN_RUN: OptionTable = {
  switches: `${RUN_SWITCHES} --env-host --http-proxy --no-hostname --no-hosts --passwd --read-only-tmpfs --replace --rmi
    --rootfs --tls-verify --unsetenv-all`,
  values: `${RUN_VALUES} --arch --authfile --cert-dir --cgroup-conf --cgroup-manager --cgroups --chrootdirs
    --conmon-pidfile --creds --decryption-key --env-merge --gidmap --group-entry --health-log-destination
    --health-max-log-count --health-max-log-size --health-on-failure --health-startup-cmd --health-startup-interval
    --health-startup-retries --health-startup-success --health-startup-timeout --hosts-file --hostuser --image-volume
    --init-path --log-level --os --passwd-entry --personality --pidfile --pod --pod-id-file --preserve-fd
    --preserve-fds --rdt-class --requires --retry --retry-delay --sdnotify --seccomp-policy --secret --shm-size-systemd
    --subgidname --subuidname --systemd --timeout --tz --uidmap --umask --unsetenv --variant`,
};
