# A sample for `weftsm -F FILE.yaml`. The GUIDs are made up; ibstat shows those of a host's ports.
# Check it with `weft config check FILE.yaml`. See docs/reference/yaml.md.
version: 1

# The keys of opensm.conf. An omitted key has its default.
settings:
  sm_priority: 13
  sweep_interval: 30s
  routing_engine: [ftree, updn]
  log_max_size: 512MiB
  qos: true
  max_op_vls: 4
  qos_sl2vl: [0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3]
  qos_vlarb_low: ["0:64", "1:128", "2:32", "3:32"]

partitions:
  # Every port reaches the SM and the switches. Limited members cannot reach each other.
  - name: Default
    pkey: 0x7fff
    ipoib: true
    members:
      - limited: [all]
      - full: [all_switches, self]

  # All hosts reach the two storage servers.
  - name: storage
    pkey: 0x0010
    ipoib: true
    mtu: 4096
    rate: 100G
    sl: 1
    members:
      - limited: [all_cas]
      - full: &storage_servers [0x0002c90300000101, 0x0002c90300000201]

  # A tenant's hosts reach each other, and have this P_Key first in their tables.
  - name: tenant_a
    pkey: 0x0100
    indx0: true
    ipoib: true
    members:
      - full: [0x0002c90300000301, 0x0002c90300000401]
    groups:
      - mgid: "ff12:601b::1"  # all IPv6 nodes

qos_policy:
  port_groups:
    - name: storage
      port_guid: *storage_servers
  levels:
    - name: default
      sl: 0
    - name: bulk
      sl: 1
      mtu_limit: 4096
  match_rules:
    - destination: [storage]
      level: bulk
