version: 1

settings:
  # Identity and keys
  m_key: 0x00000000005ec2e7
  m_key_protection_level: 2
  sa_key: 0x000000000000005a
  lmc: 1
  # Links and switches
  max_op_vls: 4
  # Sweeps
  sweep_interval: 30s
  # Routing
  routing_engine: [updn, minhop]
  # Failover
  sm_priority: 7
  # Subnet administration and multicast
  sa_db_dump: true
  # Quality of service
  qos: true
  qos_vlarb_low: ["0:64", "1:128", "2:32", "3:16"]
  qos_sl2vl: [0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3]

partitions:
  - name: Default
    pkey: 0x7fff
    ipoib: true
    members:
      - full: [all]
  - name: storage
    pkey: 0x0010
    ipoib: true
    mtu: 4096
    rate: 40G
    sl: 1
    qkey: 0x1234
    traffic_class: 8
    members:
      - limited: [all_cas]
      - full: [0x0200000000010701, 0x0200000000010801]
    groups:
      - mgid: "ff12:7::1"
        sl: 2
  - name: tenant
    pkey: 0x0020
    indx0: true
    members:
      - full: [0x0200000000010901, 0x0200000000010a01]

qos_policy:
  port_groups:
    - name: servers
      port_guid: 0x0200000000010801
  levels:
    - name: default
      sl: 0
    - name: bulk
      sl: 3
      mtu_limit: 1024
  match_rules:
    - destination: [servers]
      level: bulk
  ulps:
    - ulp: any
      service_id: 0x0000000000004321
      sl: 2
