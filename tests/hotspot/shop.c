/* The native methods of Shop.java. One works and then calls back, and two only return an object. */
#include <jni.h>

__attribute__((noinline)) static unsigned int work_in_c(unsigned int x)
{
	for (int i = 0; i < 3000; i++)
		x = x * 11 + (x >> 3);
	return x;
}

JNIEXPORT jint JNICALL Java_Shop_inC(JNIEnv *env, jclass shop, jint x)
{
	static jmethodID called_back;

	if (!called_back)
		called_back = (*env)->GetStaticMethodID(env, shop, "calledBack", "(I)I");
	return (*env)->CallStaticIntMethod(env, shop, called_back, (jint)work_in_c(x));
}

JNIEXPORT jobject JNICALL Java_Shop_local(JNIEnv *env, jclass shop)
{
	(void)env;
	return shop;
}

JNIEXPORT jobject JNICALL Java_Shop_weak(JNIEnv *env, jclass shop)
{
	static jweak weak;

	if (!weak)
		weak = (*env)->NewWeakGlobalRef(env, shop);
	return weak;
}
