"""Sends each line of standard input to HEC with one of the Python clients.

Usage: send.py CLIENT PORT TOKEN CERTIFICATE
"""

import asyncio
import logging
import ssl
import sys

import aiohttp
from hass_splunk import hass_splunk
from splunk_handler import SplunkHandler
from splunk_hec_handler import SplunkHecHandler

HOST = "127.0.0.1"


def log_all(handler, messages):
    logger = logging.getLogger("sender")
    logger.propagate = False
    logger.addHandler(handler)
    for message in messages:
        logger.warning(message)
    handler.close()


def splunk_handler(port, token, certificate, messages):
    # With no index, this client sends "index": null.
    handler = SplunkHandler(HOST, port, token, index=None, verify=certificate)
    log_all(handler, messages)


def splunk_hec_handler(port, token, certificate, messages):
    handler = SplunkHecHandler(HOST, token, port=port, ssl_verify=certificate)
    log_all(handler, [{"message": text, "fields": {"team": "a"}} for text in messages])


async def home_assistant(port, token, certificate, messages):
    context = ssl.create_default_context(cafile=certificate)
    async with aiohttp.ClientSession() as session:
        stranger = hass_splunk(session, "wrong", HOST, port, verify_ssl=context)
        client = hass_splunk(session, token, HOST, port, verify_ssl=context)
        if await stranger.check() or not await client.check():
            sys.exit("the token check gave the wrong answer")
        for text in messages:
            await client.queue({"event": {"message": text}}, send=False)
        await client.send()


CLIENTS = {
    "splunk-handler": splunk_handler,
    "splunk-hec-handler": splunk_hec_handler,
    "hass-splunk": lambda *arguments: asyncio.run(home_assistant(*arguments)),
}

if __name__ == "__main__":
    name, port, token, certificate = sys.argv[1:]
    lines = sys.stdin.buffer.read().decode().splitlines()
    CLIENTS[name](int(port), token, certificate, lines)
