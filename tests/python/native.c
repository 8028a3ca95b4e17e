/* A C extension. spin() releases the GIL, and call_back(f) calls Python from C. */
#include <Python.h>

#include "workload.h"

static FRAME void native_loop(void)
{
	burn(SLICE);
}

static PyObject *spin(PyObject *self, PyObject *nothing)
{
	PyThreadState *state = PyEval_SaveThread();

	native_loop();
	PyEval_RestoreThread(state);
	Py_INCREF(Py_None);
	return Py_None;
}

static PyObject *call_back(PyObject *self, PyObject *function)
{
	return PyObject_CallNoArgs(function);
}

PyMODINIT_FUNC PyInit_native(void)
{
	static PyMethodDef methods[] = { { "spin", spin, METH_NOARGS, NULL },
					 { "call_back", call_back, METH_O, NULL },
					 { NULL, NULL, 0, NULL } };
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, .m_name = "native",
				      .m_methods = methods };

	PyObject *created = PyModule_Create(&module);

#ifdef Py_GIL_DISABLED
	if (created) /* or its import would turn the GIL on */
		PyUnstable_Module_SetGIL(created, Py_MOD_GIL_NOT_USED);
#endif
	return created;
}
