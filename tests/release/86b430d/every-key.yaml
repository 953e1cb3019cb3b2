version: 1

settings:
  # Identity and keys
  guid: 0x0000000000000002
  m_key: 0x0000000000000002
  m_key_lease_period: 2s
  m_key_protection_level: 2
  m_key_lookup: false
  sm_key: 0x0000000000000003
  sa_key: 0x0000000000000003
  subnet_prefix: 0xfe80000000000012
  lmc: 2
  lmc_esp0: true
  sm_sl: 2
  sm_assigned_guid: 0x02
  # Links and switches
  packet_life_time: 0x14
  vl_stall_count: 0x06
  leaf_vl_stall_count: 0x06
  head_of_queue_lifetime: 0x14
  leaf_head_of_queue_lifetime: 0x12
  max_op_vls: 8
  force_link_speed: 7
  force_link_speed_ext: 30
  force_link_width: 2
  fdr10: 0
  subnet_timeout: 20
  local_phy_errors_threshold: 0x0a
  overrun_errors_threshold: 0x0a
  use_mfttop: false
  # Partitions
  partition_config_file: partition-config-file
  part_enforce: in
  allow_both_pkeys: true
  keep_pkey_indexes: false
  # Sweeps
  sweep_interval: 12s
  reassign_lids: true
  force_heavy_sweep: true
  sweep_on_trap: false
  babbling_port_policy: true
  flap_threshold: 5
  flap_hold_down: 62s
  flap_max_hold_down: 3602s
  flap_quiet_time: 602s
  # Routing
  routing_engine: [ftree, updn, no_fallback]
  root_guid_file: root-guid-file
  cn_guid_file: cn-guid-file
  io_guid_file: io-guid-file
  ids_guid_file: ids-guid-file
  port_profile_switch_nodes: true
  port_prof_ignore_file: port-prof-ignore-file
  hop_weights_file: hop-weights-file
  port_search_ordering_file: port-search-ordering-file
  guid_routing_order_file: guid-routing-order-file
  guid_routing_order_no_scatter: true
  avoid_throttled_links: true
  connect_roots: true
  use_ucast_cache: true
  lid_matrix_dump_file: lid-matrix-dump-file
  lfts_file: lfts-file
  quasi_ftree_indexing: true
  max_reverse_hops: 2
  do_mesh_analysis: true
  lash_start_vl: 2
  nue_max_num_vls: 3
  nue_include_switches: true
  port_shifting: true
  scatter_ports: 2
  torus_config: torus-config
  # Failover
  sm_priority: 2
  ignore_other_sm: true
  allowed_sm_guids: [0x0000000000000011, 0x0000000000000012]
  sminfo_polling_timeout: 10002ms
  polling_retry_number: 6
  honor_guid2lid_file: true
  sm_inactive: true
  fsync_high_avail_files: false
  no_clients_rereg: true
  # MAD timing
  max_wire_smps: 8
  max_wire_smps2: 6
  max_smps_timeout: 600002us
  transaction_timeout: 202ms
  transaction_retries: 5
  long_transaction_timeout: 502ms
  max_msg_fifo_timeout: 10002ms
  single_thread: true
  # Subnet administration and multicast
  sa_db_file: sa-db-file
  sa_db_dump: true
  drop_event_subscriptions: true
  ipoib_mcgroup_creation_validation: false
  mcgroup_join_validation: false
  use_original_extended_sa_rates_only: true
  max_rate_enum: 100G
  disable_multicast: true
  consolidate_ipv6_snm_req: true
  prefix_routes_file: prefix-routes-file
  # Logging
  log_file: sm.log
  log_flags: 0x05
  force_log_flush: true
  log_max_size: 2MiB
  accum_log_file: false
  log_prefix: log-prefix
  per_module_logging_file: per-module-logging-file
  node_name_map_name: node-name-map-name
  dump_files_dir: dumps
  # Process
  daemon: true
  exit_on_fatal: false
  enable_quirks: true
  console: loopback
  console_port: 10002
  metrics_listen: "127.0.0.1:9315"
  event_plugin_name: event-plugin-name
  event_plugin_options: event-plugin-options
  # Performance manager
  perfmgr: true
  perfmgr_redir: false
  perfmgr_sweep_time_s: 182s
  perfmgr_max_outstanding_queries: 502
  perfmgr_ignore_cas: true
  perfmgr_rm_nodes: false
  perfmgr_log_errors: false
  perfmgr_query_cpi: false
  perfmgr_xmit_wait_log: true
  perfmgr_xmit_wait_threshold: 65537
  event_db_dump_file: event-db-dump-file
  # Quality of service
  qos: true
  qos_policy_file: qos-policy-file
  suppress_sl2vl_mad_status_errors: true
  use_optimized_slvl: true
  qos_max_vls: 2
  qos_high_limit: 4
  qos_vlarb_high: ["0:64", "1:32"]
  qos_vlarb_low: ["0:64", "1:32"]
  qos_sl2vl: [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
  qos_ca_max_vls: 2
  qos_ca_high_limit: 4
  qos_ca_vlarb_high: ["0:64", "1:32"]
  qos_ca_vlarb_low: ["0:64", "1:32"]
  qos_ca_sl2vl: [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
  qos_sw0_max_vls: 2
  qos_sw0_high_limit: 4
  qos_sw0_vlarb_high: ["0:64", "1:32"]
  qos_sw0_vlarb_low: ["0:64", "1:32"]
  qos_sw0_sl2vl: [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
  qos_swe_max_vls: 2
  qos_swe_high_limit: 4
  qos_swe_vlarb_high: ["0:64", "1:32"]
  qos_swe_vlarb_low: ["0:64", "1:32"]
  qos_swe_sl2vl: [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
  qos_rtr_max_vls: 2
  qos_rtr_high_limit: 4
  qos_rtr_vlarb_high: ["0:64", "1:32"]
  qos_rtr_vlarb_low: ["0:64", "1:32"]
  qos_rtr_sl2vl: [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
  # Congestion control
  congestion_control: true
  cc_key: 0x0000000000000002
  cc_max_outstanding_mads: 502
  cc_sw_cong_setting_control_map: 0x00000002
  cc_sw_cong_setting_victim_mask: 0x0000000000000000000000000000000000000000000000000000000000000002
  cc_sw_cong_setting_credit_mask: 0x0000000000000000000000000000000000000000000000000000000000000002
  cc_sw_cong_setting_threshold: 0x02
  cc_sw_cong_setting_packet_size: 2
  cc_sw_cong_setting_credit_starvation_threshold: 0x02
  cc_sw_cong_setting_credit_starvation_return_delay: "1:2"
  cc_sw_cong_setting_marking_rate: 2
  cc_ca_cong_setting_port_control: 0x0002
  cc_ca_cong_setting_control_map: 0x0002
  cc_ca_cong_setting_ccti_timer:
    0: 0
    1: 3
  cc_ca_cong_setting_ccti_increase:
    0: 0
    1: 3
  cc_ca_cong_setting_trigger_threshold:
    0: 0
    1: 3
  cc_ca_cong_setting_ccti_min:
    0: 0
    1: 3
  cc_cct: ["0:1", "1:2"]
