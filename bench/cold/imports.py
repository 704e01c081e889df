"""Imports much of the standard library: module and class bodies, each run once."""

import importlib

MODULES = """
    argparse ast asyncio base64 calendar concurrent.futures configparser csv dataclasses
    datetime decimal difflib dis doctest email.mime.multipart email.parser enum fractions
    ftplib gettext glob gzip html.parser http.client http.cookiejar http.server imaplib
    inspect ipaddress json logging.config logging.handlers mailbox multiprocessing.pool
    optparse pathlib pdb pickle pickletools platform plistlib pprint pydoc queue random
    shlex shutil smtplib statistics string subprocess tarfile tempfile textwrap tomllib
    traceback typing unittest.mock urllib.request uuid wsgiref.simple_server xml.dom.minidom
    xml.etree.ElementTree xmlrpc.client zipfile
"""

for name in MODULES.split():
    print(importlib.import_module(name).__name__)
