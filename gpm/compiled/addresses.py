"""Named tuples that kernels pass by address.

Numba passes a tuple by value, and ours describe dozens of arrays. Each call would copy thousands of
bytes, which is a quarter of the time of a small logistic fit.
"""

from typing import Any

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)


def by_reference[T: type](tuple_class: T) -> T:
    """Kernels can read this named tuple's fields and pass it on, but not make or return one."""
    typeof_impl.register(tuple_class)(_type_of)
    return tuple_class


class Reference(types.Type):
    """The address of a named tuple, which does not change while a kernel runs."""

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"&{fields}")

    @property
    def key(self) -> Any:
        return self.fields

    @property
    def mangling_args(self) -> tuple[str, list[Any]]:
        return "Reference", [self.fields]


def _type_of(value: Any, context: Any) -> Reference:
    """The tuples within it lie in its own memory."""
    members = [typeof(member) for member in value]
    held = [each.fields if isinstance(each, Reference) else each for each in members]
    return Reference(types.NamedTuple(held, type(value)))


def _member(reference: Reference, name: str) -> tuple[int, Any]:
    """A field's place, and the type as which a kernel sees it."""
    place = reference.fields.fields.index(name)
    member = reference.fields[place]
    is_referenced = typeof_impl.dispatch(getattr(member, "instance_class", object)) is _type_of
    return place, Reference(member) if is_referenced else member


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        pointer = manager.lookup(reference.fields).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return _member(reference, name)[1] if name in reference.fields.fields else None


@lower_getattr_generic(Reference)
def _read(context: Any, builder: Any, reference: Reference, address: Any, name: str) -> Any:
    place, member = _member(reference, name)
    field = cgutils.gep_inbounds(builder, address, 0, place)
    if isinstance(member, Reference):
        return field
    value = builder.load(field)
    # So LLVM may keep it in a register past any store. `_from_python` makes that safe.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return impl_ret_borrowed(context, builder, member, value)


@unbox(Reference)
def _from_python(reference: Reference, value: Any, call: Any) -> NativeValue:
    fields, builder = call.unbox(reference.fields, value), call.builder
    address = cgutils.alloca_once_value(builder, fields.value)
    # This empty instruction hides where the address comes from, so no read can precede the write.
    hide = ir.FunctionType(address.type, [address.type])
    address = builder.asm(hide, "", "=r,0,~{memory}", [address], side_effect=True)

    def release() -> None:
        if fields.cleanup:
            fields.cleanup()
        if call.context.enable_nrt:
            call.context.nrt.decref(builder, reference.fields, fields.value)

    return NativeValue(address, is_error=fields.is_error, cleanup=release)
