/* The native method of Shop.java. */
#include <jni.h>

JNIEXPORT void Java_com_shop_Shop_throughC(JNIEnv *env, jclass shop);

JNIEXPORT void Java_com_shop_Shop_throughC(JNIEnv *env, jclass shop)
{
    (*env)->CallStaticVoidMethod(env, shop,
                                 (*env)->GetStaticMethodID(env, shop, "calledBack", "()V"));
    (*env)->ExceptionClear(env);
}
