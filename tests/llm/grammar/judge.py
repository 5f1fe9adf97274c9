"""Reads lines of [schema, text], and prints each text that `jsonschema` finds invalid."""

import json
import sys

import jsonschema

formats = jsonschema.Draft202012Validator.FORMAT_CHECKER
for line in sys.stdin.buffer:
    schema_text, text = json.loads(line)
    schema = json.loads(schema_text)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind(schema, format_checker=formats).validate(json.loads(text))
    except (ValueError, jsonschema.ValidationError) as error:
        print(ascii(text[:500]), "breaks", ascii(str(error)[:500]))
