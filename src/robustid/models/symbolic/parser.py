"""The parser from a formula's text to its expression tree. The text is never executed."""

import ast
import math
import re
import warnings

from robustid.errors import InputError, build_name_error
from robustid.models.symbolic import expression as ex

MAX_FORMULA_LENGTH = 5000
MAX_NESTING_DEPTH = 50

_FUNCTIONS = ("sqrt", "exp", "tanh", "coth")
_STATIC_FUNCTIONS = (*_FUNCTIONS, "log", "abs", "sign", "sin", "cos")
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[-+*/^()])"
    r"|(?P<other>\S)"
)


def parse_formula(text: str, static: bool = False) -> tuple[ex.Expression, tuple[str, ...]]:
    """Return the expression, and its parameter names in written order. A `static` curve may use more functions."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(f"The formula has {len(text)} characters; the limit is {MAX_FORMULA_LENGTH}.")
    try:
        source, leaves = _translate_to_python(text, _STATIC_FUNCTIONS if static else _FUNCTIONS)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
        expression = _convert_node(tree, leaves, 0)
        if any(isinstance(node, ex.Number) and not math.isfinite(node.value) for node in ex.walk_tree(expression)):
            raise InputError("It divides by zero, or one of its constants is not a finite real number.")
    except SyntaxError:
        reason = "An operator lacks an operand. Write it like K/(1 + (tau*s)^alpha)."
    except RecursionError, MemoryError:
        reason = "It chains too many operators. Group them with parentheses."
    except InputError as error:
        reason = str(error)
    else:
        used = set(ex.list_parameter_names(expression))
        return expression, tuple(dict.fromkeys(leaf for leaf in leaves if leaf in used))
    raise InputError(f"Cannot read the formula {text!r}. {reason}")


def _translate_to_python(text: str, functions: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return Python source in which leaf k is named x<k>, so that keywords are valid names, and the leaves' texts."""
    source: list[str] = []
    leaves: list[str] = []
    previous, after_operand, depth = "", False, 0
    for token in _TOKEN.finditer(text):
        lexeme, is_leaf = token.group(), token.lastgroup in ("number", "name")
        if token.lastgroup == "other":
            raise InputError(
                f"{lexeme!r} (character {token.start() + 1}) is not allowed. Use numbers with a decimal point, "
                f"names, + - * / ^, parentheses, and {', '.join(functions)}."
            )
        if previous in functions and lexeme != "(":
            raise InputError(f"{previous} needs its argument in parentheses.")
        if after_operand and lexeme == "(" and previous.isidentifier() and len(previous) > 1:
            raise InputError(f"{build_name_error('function', previous, functions)} For a product, write '*'.")
        if after_operand and (is_leaf or lexeme == "("):
            raise InputError(f"Write the '*' between {previous!r} and {lexeme!r}.")
        depth += (lexeme == "(") - (lexeme == ")")
        if depth < 0:
            break
        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"It is nested more than {MAX_NESTING_DEPTH} deep.")
        source.append(f"x{len(leaves)}" if is_leaf else lexeme.replace("^", "**"))
        if is_leaf:
            leaves.append(lexeme)
        previous, after_operand = lexeme, lexeme == ")" or (is_leaf and lexeme not in functions)
    if depth:
        raise InputError("Its parentheses do not match.")
    if not source:
        raise InputError("It is empty. Write one like K/(1 + (tau*s)^alpha).")
    return " ".join(source), leaves


def _convert_node(node: ast.expr, leaves: list[str], depth: int) -> ex.Expression:
    if depth > 3 * MAX_NESTING_DEPTH:
        raise RecursionError

    def convert_child(child: ast.expr) -> ex.Expression:
        return _convert_node(child, leaves, depth + 1)

    match node:
        case ast.Name(id=label):
            return _build_leaf(leaves[int(label[1:])])
        case ast.UnaryOp(op=sign, operand=operand):
            return (
                ex.build_product(ex.MINUS_ONE, convert_child(operand))
                if isinstance(sign, ast.USub)
                else convert_child(operand)
            )
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            terms = _flatten_chain(node, ast.Add, ast.Sub)
            return ex.build_sum(
                *(
                    ex.build_product(ex.MINUS_ONE, convert_child(term)) if is_subtracted else convert_child(term)
                    for is_subtracted, term in terms
                )
            )
        case ast.BinOp(op=ast.Mult() | ast.Div()):
            parts = _flatten_chain(node, ast.Mult, ast.Div)
            return ex.build_product(
                *(
                    ex.build_power(convert_child(factor), ex.MINUS_ONE) if is_divisor else convert_child(factor)
                    for is_divisor, factor in parts
                )
            )
        case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
            order = convert_child(exponent)
            if ex.has_s(order):
                raise InputError("s cannot appear in an exponent. Write a dead time as exp(-L*s).")
            return ex.build_power(convert_child(base), order)
        case ast.Call(func=ast.Name(id=label), args=[argument]) if not isinstance(argument, ast.Starred):
            return _build_call(leaves[int(label[1:])], convert_child(argument))
    raise SyntaxError


def _flatten_chain(
    node: ast.expr, direct: type[ast.operator], inverse: type[ast.operator]
) -> list[tuple[bool, ast.expr]]:
    """Return (is inverted, operand) for each operand of a chain such as a - b + c, without recursion."""
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, direct | inverse):
        operands.append((isinstance(node.op, inverse), node.right))
        node = node.left
    return [(False, node), *reversed(operands)]


def _build_leaf(lexeme: str) -> ex.Expression:
    if lexeme[0] in "0123456789.":
        return ex.Number(float(lexeme))
    if lexeme in _FUNCTIONS:
        raise InputError(f"{lexeme} needs its argument in parentheses.")
    if lexeme == "offset":
        raise InputError("'offset' is the output's baseline, which every fit has. Leave it out.")
    return ex.Name(lexeme)


def _build_call(function: str, argument: ex.Expression) -> ex.Expression:
    if function == "sqrt":
        return ex.build_power(argument, ex.Number(0.5))
    if function == "coth":
        return ex.build_power(ex.Call("tanh", argument), ex.MINUS_ONE)
    return ex.Call(function, argument)
