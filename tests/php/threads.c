/* threads INI SCRIPT: runs the shop in two threads of a thread-safe PHP, as a web server would. */
#include <pthread.h>
#include <sapi/embed/php_embed.h>

static const char *script;

static void run(const char *set_arguments)
{
	zend_file_handle file;

	zend_eval_string(set_arguments, NULL, "arguments");
	zend_stream_init_filename(&file, script);
	php_execute_script(&file);
}

static void *second_thread(void *unused)
{
#ifdef ZTS
	ts_resource(0);
#endif
	php_request_startup();
	run("$argv = ['', 'descend', 0];");
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	script = argv[2];
	php_embed_module.name = "cli"; /* which opcache and the shop ask for */
	php_embed_module.php_ini_path_override = argv[1];
	if (php_embed_init(argc, argv) || pthread_create(&thread, NULL, second_thread, NULL))
		return 1;
	run("$argv = ['', 'serve'];");
	return 0;
}
