"""Runs one statement of clients.rs with the REST client of networking-mlnx-baremetal."""

import sys
import textwrap
import unittest

from networking_mlnx_baremetal.ufmclient import client, exceptions

url, certificate, password, statement, h1, h2, h3 = sys.argv[1:]


def connect(password):
    return client.UfmClient(url, "admin", password, certificate).pkey


def client_id(guid):
    """The DHCP client ID by which Ironic knows a port."""
    return "ff:00:00:00:00:00:02:00:00:02:c9:00:" + ":".join(textwrap.wrap(guid, 2))


pkey = connect(password)
raises = unittest.TestCase().assertRaises
exec(statement)
